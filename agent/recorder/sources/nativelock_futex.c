// Signal context.
//
// The hook on futex calls through libc's `syscall`, as Rust's locks and libstdc++ make them.
#include "agent/recorder/sources/nativelock_state.h"

#include <errno.h>

enum {
    FUTEX_LOCK_PI_MONOTONIC = 13 // FUTEX_LOCK_PI2, which older headers lack
};

// See wide_hooks.S.
long nativelock_futex(__typeof__(syscall) *previous, uint64_t address, long operation, long value,
                      long timeout, long second_address, long mask);

static enum lock_outcome outcome_of(long result) {
    if (result >= 0)
        return LOCK_WOKEN;
    return errno == ETIMEDOUT || errno == EINTR || errno == EAGAIN ? LOCK_NOT_WOKEN : LOCK_REFUSED;
}

long nativelock_futex(__typeof__(syscall) *previous, uint64_t address, long operation, long value,
                      long timeout, long second_address, long mask) {
    int command = (int)operation & FUTEX_CMD_MASK;
    bool waits = command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET ||
                 command == FUTEX_WAIT_REQUEUE_PI || command == FUTEX_LOCK_PI ||
                 command == FUTEX_LOCK_PI_MONOTONIC;
    if (!waits && (nativelock_wants() & NATIVELOCK_WAKERS))
        nativelock_waking(address, LOCK_CERTAIN);
    if (!waits || !nativelock_wants())
        return previous(SYS_futex, address, operation, value, timeout, second_address, mask);

    // Rust parks a thread on -1, which tells even in a library without symbols.
    bool is_parked = command == FUTEX_WAIT_BITSET && (uint32_t)value == UINT32_MAX;
    struct lock_wait wait = {{address, LOCK_FUTEX, is_parked}};
    nativelock_begin(&wait, __builtin_frame_address(0));
    long result = previous(SYS_futex, address, operation, value, timeout, second_address, mask);
    nativelock_end(&wait, outcome_of(result));
    return result;
}
