#include <sys/syscall.h>

    .text
    .globl bare_clone
    .hidden bare_clone
    .type bare_clone, @function
bare_clone:
    .cfi_startproc
    mov %rdi, -16(%rsi)
    mov %rcx, -8(%rsi)
    sub $16, %rsi
    mov %edx, %edi
    xor %edx, %edx
    mov %r8, %r10
    mov $SYS_clone, %eax
    syscall
    test %eax, %eax
    jz 1f
    ret
1:  .cfi_undefined %rip
    pop %rax
    pop %rdi
    call *%rax
    mov %eax, %edi
    mov $SYS_exit, %eax
    syscall
    .cfi_endproc
    .size bare_clone, . - bare_clone

    .section .note.GNU-stack, "", @progbits
