// The native side of java-test/modern/Foreign.java.
#include "work.h"

int64_t foreign_burn(int64_t rounds) {
    return (int64_t)spin(rounds);
}

FRAME void foreign_call_back(int64_t (*upcall)(int64_t), int64_t rounds, int64_t ns) {
    for (int64_t start = thread_cpu_ns(); thread_cpu_ns() - start < ns;)
        for (int64_t done = 0; done < 1000; done += rounds)
            upcall(rounds);
}

// It has no unwind data, and leaves by a jump that cannot be followed.
__asm__(".text\n"
        ".globl foreign_call_back_blindly\n"
        ".type foreign_call_back_blindly, @function\n"
        "foreign_call_back_blindly:\n"
        "    push %rax\n"
        "    call foreign_call_back@PLT\n"
        "    pop %rax\n"
        "    pop %rax\n"
        "    jmp *%rax\n"
        ".size foreign_call_back_blindly, . - foreign_call_back_blindly\n");
