// Signal context.
#include "native/events/x86_64/interruption.h"

#include <errno.h>
#include <sys/syscall.h>

#include "native/base/guard.h"

enum {
    RESUME_FLAG = 1 << 16, // the processor sets it on a fault, and not on an interrupt
    SYSCALL_LENGTH = 2,
    SYS_EPOLL_PWAIT2 = 441,
};

// `syscall` leaves its return address in rcx. For a call that the kernel will restart, the pc has
// been moved back onto the instruction.
static bool is_at_system_call(const greg_t *registers) {
    greg_t distance = registers[REG_RCX] - registers[REG_RIP];
    return distance == 0 || distance == SYSCALL_LENGTH;
}

bool interruption_was_in_kernel(const ucontext_t *context) {
    const greg_t *registers = context->uc_mcontext.gregs;
    return is_at_system_call(registers) || (registers[REG_EFL] & RESUME_FLAG);
}

// The number of the system call that has just returned, or -1. The result has replaced it in rax,
// so we know it only where the code says `mov eax, N`, at most `mov edi, [rsp + d]`, and `syscall`.
static long returned_call(const greg_t *registers) {
    uint8_t code[11];
    if (registers[REG_RCX] != registers[REG_RIP] ||
        !guard_copy(code, (uintptr_t)registers[REG_RIP] - sizeof code, sizeof code) ||
        code[9] != 0x0f || code[10] != 0x05)
        return -1;
    const uint8_t *move = code[5] == 0x8b && code[6] == 0x7c && code[7] == 0x24 ? code : code + 4;
    return move[0] == 0xb8 && move[3] == 0 && move[4] == 0 ? move[1] | move[2] << 8 : -1;
}

bool interruption_follows_unblocking(const ucontext_t *context) {
    return returned_call(context->uc_mcontext.gregs) == SYS_rt_sigprocmask;
}

// The waits that SA_RESTART does not cover (signal(7)), and that have done nothing when they fail.
// Repeating one after a handler of the host's has run is as if its signal had come just before the
// call. That does not hold for those that exist to wait for a signal, or that change the mask.
static bool can_repeat(long call, const greg_t *registers) {
    static const short waits[] = {
        SYS_poll,   SYS_select,          SYS_epoll_wait, SYS_nanosleep,  SYS_clock_nanosleep,
        SYS_futex,  SYS_rt_sigtimedwait, SYS_semop,      SYS_semtimedop, SYS_msgrcv,
        SYS_msgsnd, SYS_accept,          SYS_accept4,    SYS_recvfrom,   SYS_recvmsg,
        SYS_sendto, SYS_sendmsg,         SYS_read,       SYS_write,
    };
    for (size_t i = 0; i < ARRAY_LEN(waits); i++)
        if (waits[i] == call)
            return true;
    return (call == SYS_ppoll && !registers[REG_R10]) ||
           (call == SYS_pselect6 && !registers[REG_R9]) ||
           ((call == SYS_epoll_pwait || call == SYS_EPOLL_PWAIT2) && !registers[REG_R8]);
}

long interruption_wait_cut_short(const ucontext_t *context, const struct perf_event *source) {
    const greg_t *registers = context->uc_mcontext.gregs;
    // During a system call the kernel keeps -ENOSYS in the saved rax. A sample that fell due later,
    // in a handler of the host's or on the way back from it, did not cause the EINTR.
    if (registers[REG_RAX] != -EINTR ||
        !perf_event_has_sample_at(source, (uint64_t)-ENOSYS, (uint64_t)registers[REG_RIP]))
        return -1;
    long call = returned_call(registers);
    return can_repeat(call, registers) ? call : -1;
}

void interruption_repeat_call(ucontext_t *context, long call) {
    context->uc_mcontext.gregs[REG_RAX] = call;
    context->uc_mcontext.gregs[REG_RIP] -= SYSCALL_LENGTH;
}
