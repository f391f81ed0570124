#include "agent/recorder/sources/java_events.h"

#include <string.h>

#include "agent/hotspot/java_calls.h"

// `exit` calls us with no argument of ours.
static struct hotspot *watched_vm;
static atomic_bool is_jvm_stuck;

// A thread that exits from inside the JVM holds up every safepoint. This runs on that thread, and
// before the handler that ends the recording, which was registered earlier.
static void on_exit_call(void) {
    struct hotspot *vm = watched_vm;
    uintptr_t thread = hotspot_current_java_thread(vm);
    intptr_t in_native;
    if (thread && java_vm_struct("const _thread_in_native", &in_native))
        is_jvm_stuck = guard_int(thread + vm->layout.thread_state) != in_native;
    else
        is_jvm_stuck = !vm->is_recognised || hotspot_current_thread(vm);
}

bool java_events_run(void (*function)(JNIEnv *, void *), void *argument) {
    return !is_jvm_stuck && jvm_run(function, argument);
}

bool java_events_check(const struct source_setup *setup, const char *event, int version,
                       struct error *error) {
    if (!setup->jvm)
        return error_set(error, "'%s' needs a JVM, and this process has none", event);
    if (setup->jvm->java_version < version)
        return error_set(error, "'%s' needs JDK %d or later, and this is JDK %d", event, version,
                         setup->jvm->java_version);
    if (!watched_vm) {
        watched_vm = setup->jvm->vm;
        atexit(on_exit_call);
    }
    return true;
}

static bool is_jvm_at_work(uint64_t frame, uint64_t leaf) {
    if (raw_frame_kind(frame) == RAW_JAVA)
        return !raw_frame_is_method(frame);
    return raw_frame_kind(frame) == RAW_NATIVE && raw_frame_kind(leaf) == RAW_NATIVE &&
           raw_frame_image(frame) == raw_frame_image(leaf);
}

// The JVM is what called us. Its frames and stubs at the leaf only tell how it posts events.
uint32_t java_events_walk(struct collector *collector) {
    struct record_table *stacks = store_stacks(collector->store);
    uint32_t whole = collector_walk_here(collector, LEAF_CALLER);
    if (whole & STACK_CUT)
        return whole;
    const struct stack_piece *piece = stack_table_piece(stacks, whole);
    uint64_t leaf = piece->frames[piece->count - 1];
    for (uint32_t id = whole; id; id = piece->parent) {
        piece = stack_table_piece(stacks, id);
        size_t count = piece->count;
        while (count > 0 && is_jvm_at_work(piece->frames[count - 1], leaf))
            count--;
        uint64_t kept[STACK_PIECE_FRAMES];
        for (size_t i = 0; i < count; i++)
            kept[i] = piece->frames[count - 1 - i];
        if (count > 0)
            return stack_table_add(stacks, piece->parent, kept, count);
    }
    return whole;
}

uint32_t java_events_name(struct collector *collector, jvmtiEnv *jvmti, jclass class) {
    char name[512];
    java_class_name(jvmti, class, name, sizeof name);
    return name[0] ? store_add_text(collector->store, name, strlen(name)) : 0;
}

struct raw_sample java_events_sample(struct collector *collector, uint32_t event, uint32_t stack,
                                     uint32_t detail, int64_t weight) {
    if (!(stack & STACK_CUT))
        stack = store_push_frame(collector->store, stack, raw_frame_of_detail(detail));
    return collector_sample(collector, thread_table_self(collector->threads), event, stack, 1,
                            weight);
}
