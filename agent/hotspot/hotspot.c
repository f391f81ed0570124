// Signal context.
#include "agent/hotspot/hotspot.h"

#include <sys/syscall.h>

#include "native/base/guard.h"

SIGNAL_SAFE_TLS JNIEnv *hotspot_announced_env;

// JDK 8 to 25 keep each Thread * under a pthread key, for their own signal handlers. It is the key
// whose value leads back to our thread id. glibc's pthread_getspecific only reads, for any key.
static int find_thread_key(const struct layout *layout) {
    enum {
        KEYS = 1024
    };
    pid_t tid = (pid_t)syscall(SYS_gettid);
    for (int key = 0; key < KEYS; key++) {
        uintptr_t thread = (uintptr_t)pthread_getspecific((pthread_key_t)key);
        uintptr_t os_thread = thread ? guard_word(thread + layout->thread_os_thread) : 0;
        if (os_thread && guard_int(os_thread + layout->os_thread_id) == tid)
            return key + 1;
    }
    return 0;
}

uintptr_t hotspot_current_thread(struct hotspot *vm) {
    if (!vm->is_recognised)
        return 0;
    int key = vm->thread_key;
    if (!key && (key = find_thread_key(&vm->layout)))
        vm->thread_key = key;
    return key ? (uintptr_t)pthread_getspecific((pthread_key_t)key - 1) : 0;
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
