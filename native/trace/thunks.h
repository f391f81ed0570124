// Times calls without privileges: a thunk takes the place of a function's address, in an import
// table or in a JNI binding. Thunks live as long as the process, and just jump on while idle.
#pragma once

#include "native/base/gate.h"
#include "native/modules/module_map.h"
#include "native/trace/tally.h"
#include "native/trace/x86_64/thunk_code.h"

enum {
    // An import's arguments are somewhere in its caller's frame, so all of that is copied.
    THUNK_CALLERS_FRAME = -1,
    THUNK_LONGEST_COPY = 16 << 10,
};

struct thunk {
    _Alignas(THUNK_SIZE) void *forward;
    _Atomic uint32_t function; // its index plus one; 0 while idle
    int32_t argument_bytes;    // on the stack, or THUNK_CALLERS_FRAME
    void *target;              // what `forward` was at first
    // The loader has yet to bind this import, and will overwrite it; or NULL.
    void **unbound_import;
    char *name; // an import's symbol, or a method's name
    // The function's code, or 0 if it is not known by the traced name.
    _Atomic uint32_t image;
    _Atomic uint64_t offset;
};

// What thunks work for while they are not idle. The calls may come in signal context.
struct thunk_client {
    struct tally tallies[TRACE_FUNCTION_LIMIT];
    _Atomic int64_t untimed[TRACE_FUNCTION_LIMIT]; // calls whose arguments could not be copied
    const struct module_map *modules;
    bool (*is_own_call)(void);
    // A call that reached its threshold has returned, on this thread.
    void (*returned)(void *argument, const struct thunk *thunk, uint32_t function,
                     int64_t duration_ns);
    // The most bytes of arguments that code outside any module passes from `pc`; -1 if unknown.
    long (*argument_bytes_at)(void *argument, uintptr_t pc);
    void *argument;
};

extern struct thunk thunks[THUNK_COUNT];
extern struct gate thunk_gate; // to a `struct thunk_client`

// Forgets what it knows of callers' frames. Call it when a library has been loaded.
void thunks_forget_callers(void);

// The rest is for one thread at a time.

// Returns one that is like `wanted`, with a copy of its name; NULL if there is none left.
struct thunk *thunks_get(const struct thunk *wanted);
size_t thunks_count(void);

static inline void *thunk_address(const struct thunk *thunk) {
    return thunk_code + (thunk - thunks) * THUNK_STUB_SIZE;
}

// NULL if `address` is no thunk's.
static inline struct thunk *thunk_at(const void *address) {
    uintptr_t index = ((uintptr_t)address - (uintptr_t)thunk_code) / THUNK_STUB_SIZE;
    return index < THUNK_COUNT ? &thunks[index] : NULL;
}
