// Signal context.
//
// The entries of hooks whose functions leave no register for `previous`, which comes in r11. Each
// makes room and jumps on, so it is never a frame.
#include <asm/unistd.h>

        .macro  function name
        .balign 16
        .globl  \name
        .hidden \name
        .type   \name, @function
\name:
        .cfi_startproc
        endbr64
        .endm

        .macro  end_function name
        .cfi_endproc
        .size   \name, . - \name
        .endm

        .text
// The protection and the flags share a register, as a struct of two ints does.
        function nativemem_mmap_entry
        mov     %edx, %edx
        shl     $32, %rcx
        or      %rcx, %rdx
        mov     %r11, %rcx
        jmp     nativemem_mmap
        end_function nativemem_mmap_entry

// `previous` takes the place of the call's number. Other calls, such as clone, go on untouched.
        function nativelock_syscall_entry
        cmp     $__NR_futex, %edi
        je      1f
        jmp     *%r11
1:      mov     %r11, %rdi
        jmp     nativelock_futex
        end_function nativelock_syscall_entry

        .section .note.GNU-stack, "", @progbits
