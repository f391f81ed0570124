// Signal context.
#include "agent/hotspot/hotspot.h"

#include <sys/syscall.h>

#include "native/base/guard.h"
#include "native/base/key_peek.h"

SIGNAL_SAFE_TLS JNIEnv *hotspot_announced_env;

// JDK 8 to 25 keep each Thread * under a pthread key, for their own signal handlers. It is the key
// whose value leads back to our thread id.
static uint64_t find_thread_key(const struct layout *layout) {
    pid_t tid = (pid_t)syscall(SYS_gettid);
    for (unsigned key = 0; key < KEY_PEEK_KEYS; key++) {
        struct key_slot slot = key_peek(key);
        uintptr_t os_thread = slot.value ? guard_word(slot.value + layout->thread_os_thread) : 0;
        if (slot.generation && os_thread && guard_int(os_thread + layout->os_thread_id) == tid)
            return slot.generation * KEY_PEEK_KEYS + key;
    }
    return 0;
}

uintptr_t hotspot_current_thread(struct hotspot *vm) {
    if (!vm->is_recognised)
        return 0;
    uint64_t key = vm->thread_key;
    if (!key && (key = find_thread_key(&vm->layout)))
        vm->thread_key = key;
    struct key_slot slot = key_peek(key % KEY_PEEK_KEYS);
    return key && slot.generation == key / KEY_PEEK_KEYS ? slot.value : 0;
}

uintptr_t hotspot_current_java_thread(struct hotspot *vm) {
    uintptr_t thread = hotspot_current_thread(vm);
    intptr_t offset = vm->env_offset;
    return !thread || !offset || guard_word(thread + offset) == vm->env_functions ? thread : 0;
}

JNIEnv *hotspot_current_env(struct hotspot *vm) {
    if (!vm->is_recognised)
        return hotspot_announced_env;
    intptr_t offset = vm->env_offset;
    uintptr_t thread = offset ? hotspot_current_java_thread(vm) : 0;
    return thread ? (JNIEnv *)(thread + offset) : NULL;
}
