// Signal context.
#include "agent/hotspot/asgct.h"

// A sample can interrupt a hook's walk, and JDK 8 initialises a static there under a lock.
static SIGNAL_SAFE_TLS volatile bool is_in_call;

struct call {
    struct hotspot *vm;
    struct asgct_trace trace;
    jint capacity;
    ucontext_t context;
};

static void call_jvm(void *argument) {
    struct call *call = argument;
    call->vm->async_get_call_trace(&call->trace, call->capacity, &call->context);
}

// AsyncGetCallTrace refuses an anchor without its pc. The JVM fills that in itself whenever it
// walks the thread. We may do so only while the thread is in the VM, when no other thread walks it.
static uintptr_t *anchor_pc_to_lend(struct hotspot *vm, const struct registers *start) {
    const struct layout *layout = &vm->layout;
    uintptr_t thread = hotspot_current_java_thread(vm);
    uintptr_t anchor = thread + layout->thread_anchor;
    bool may = thread && guard_int(thread + layout->thread_state) == layout->state_in_vm &&
               guard_word(anchor + layout->anchor_sp) && !guard_word(anchor + layout->anchor_pc);
    return may && start ? (uintptr_t *)(anchor + layout->anchor_pc) : NULL;
}

int asgct_collect(struct hotspot *vm, const ucontext_t *context, const struct registers *start,
                  struct asgct_frame *frames, size_t capacity) {
    JNIEnv *env = hotspot_current_env(vm);
    if (!env)
        return 0;
    // A repaired context is ours to answer for, so it needs the containment.
    if (!vm->async_get_call_trace || is_in_call || (start && !guard_is_direct))
        return -1;
    struct call call = {.vm = vm, .trace = {env, -1, frames}, .capacity = (jint)capacity};
    call.context.uc_mcontext = context->uc_mcontext;
    if (start)
        registers_to_context(start, &call.context);

    uintptr_t *lent = anchor_pc_to_lend(vm, start);
    if (lent)
        *lent =
            guard_word(guard_word((uintptr_t)lent - vm->layout.anchor_pc + vm->layout.anchor_sp) -
                       sizeof *lent);
    is_in_call = true;
    bool returned = guard_call(call_jvm, &call);
    is_in_call = false;
    if (lent)
        *lent = 0;
    return returned ? call.trace.count : -1;
}

struct java_frame asgct_resolve(struct hotspot *vm, const struct asgct_frame *frame) {
    enum {
        NATIVE_METHOD = -3
    };
    struct java_frame result = {.bci = frame->bci == NATIVE_METHOD ? -1 : frame->bci,
                                .tier = TIER_UNKNOWN};
    struct method_view view;
    // In JDK 8 to 25 a jmethodID points to the Method *.
    if (!vm->is_recognised)
        result.method = record_table_find(vm->methods, asgct_method_key(frame->method));
    else if (frame->method && method_table_intern(vm->methods, &vm->layout,
                                                  guard_word((uintptr_t)frame->method), &view))
        result.method = view.id;
    return result;
}
