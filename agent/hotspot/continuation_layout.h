// Where JDK 21 to 25 keep the frozen frames of a virtual thread. HotSpot's tables do not say, so it
// is learnt from the two classes that hold them, when the program first uses those.
#pragma once

#include <stdatomic.h>

#include "native/base/util.h"

// The members of each half are constant once its flag is set.
struct continuation_layout {
    atomic_bool knows_continuation;
    uintptr_t enter_special; // each a Method *
    uintptr_t enter;
    uintptr_t do_yield;
    uint32_t tail; // field offsets, here and below

    atomic_bool knows_chunk; // stays false under a collector whose references we cannot follow
    uint32_t parent;
    uint32_t size;
    uint32_t sp;
    uint32_t bottom; // early updates of 21 have the next instead
    uint32_t argument_words;
    uint32_t stack;
    bool has_narrow_references;
    bool objects_move_concurrently; // and leave a forwarding pointer behind

    _Atomic uintptr_t return_barrier; // found by the first walk that needs it
};
