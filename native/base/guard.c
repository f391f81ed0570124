// Signal context.
#include "native/base/guard.h"

#include <errno.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "native/base/signal_chain.h"

SIGNAL_SAFE_TLS bool guard_is_direct;
SIGNAL_SAFE_TLS volatile unsigned guard_failures;
static SIGNAL_SAFE_TLS void **landing; // of the guard_call in progress
static SIGNAL_SAFE_TLS const struct guard_stack_copy *stack_copy;
static _Atomic enum guard_policy guard_policy = GUARD_KERNEL_READS;

// The linker gathers the fix-up of every guarded load between these two.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern const struct guard_fixup __start_guard_fixups[] __attribute__((visibility("hidden")));
extern const struct guard_fixup __stop_guard_fixups[] __attribute__((visibility("hidden")));
// NOLINTEND(bugprone-reserved-identifier)

static void abandon_call(void) {
    __builtin_longjmp(landing, 1);
}

// Both ways out return from the handler, so the kernel restores the signal mask.
static bool claim_fault(siginfo_t *info, void *context) {
    if (!guard_is_direct || info->si_code <= 0)
        return false;
    guard_failures++;
    for (const struct guard_fixup *fixup = __start_guard_fixups; fixup < __stop_guard_fixups;
         fixup++)
        if (guard_fixup_apply(fixup, context))
            return true;
    if (landing)
        guard_divert(context, abandon_call);
    return landing;
}

static struct signal_chain segv_chain = {.signo = SIGSEGV, .claim = claim_fault};
static struct signal_chain bus_chain = {.signo = SIGBUS, .claim = claim_fault};

void guard_set_policy(enum guard_policy policy) {
    guard_policy = policy;
}

bool guard_begin(const sigset_t *blocked) {
    bool outer = guard_is_direct;
    enum guard_policy policy = guard_policy;
    bool over_handler = policy == GUARD_OVER_HANDLER;
    // Asked of the kernel each time, because the host can replace a handler without telling us.
    guard_is_direct = policy != GUARD_KERNEL_READS &&
                      signal_chain_raise(&segv_chain, over_handler) != SIGNAL_CHAIN_NOT_ON_TOP &&
                      signal_chain_raise(&bus_chain, over_handler) != SIGNAL_CHAIN_NOT_ON_TOP;
    if (guard_is_direct && blocked &&
        (sigismember(blocked, SIGSEGV) || sigismember(blocked, SIGBUS))) {
        sigset_t faults;
        sigemptyset(&faults);
        sigaddset(&faults, SIGSEGV);
        sigaddset(&faults, SIGBUS);
        pthread_sigmask(SIG_UNBLOCK, &faults, NULL);
    }
    return outer;
}

void guard_enter_copy(struct guard_stack_copy *copy) {
    copy->outer = guard_is_direct;
    stack_copy = copy;
    guard_is_direct = false;
}

void guard_leave_copy(const struct guard_stack_copy *copy) {
    stack_copy = NULL;
    guard_is_direct = copy->outer;
}

bool guard_copy_lacks(uintptr_t sp) {
    return stack_copy && sp - stack_copy->address > stack_copy->size;
}

bool guard_copy(void *to, uintptr_t from, size_t size) {
    if (guard_is_direct)
        return guard_load_bytes(to, from, size);
    const struct guard_stack_copy *copy = stack_copy;
    size_t within = copy ? from - copy->address : 0;
    if (copy && within < copy->size + copy->missing) {
        guard_failures += within + size > copy->size;
        return within + size <= copy->size && __builtin_memcpy(to, copy->bytes + within, size);
    }
    if (copy && copy->outer) {
        guard_is_direct = true;
        bool is_read = guard_load_bytes(to, from, size);
        guard_is_direct = false;
        return is_read;
    }
    int saved_errno = errno;
    struct iovec local = {to, size};
    struct iovec remote = {(void *)from, size};
    long copied = syscall(SYS_process_vm_readv, syscall(SYS_gettid), &local, 1L, &remote, 1L, 0L);
    errno = saved_errno;
    guard_failures += copied != (long)size;
    return copied == (long)size;
}

bool guard_call(void (*function)(void *), void *argument) {
    void *buffer[5];
    void **volatile outer = landing;
    if (__builtin_setjmp(buffer)) {
        landing = outer;
        return false;
    }
    landing = buffer;
    function(argument);
    landing = outer;
    return true;
}
