#include "native/hooks/x86_64/trampolines.h"

        .macro  function name
        .balign TRAMPOLINE_SIZE
        .globl  \name
        .hidden \name
        .type   \name, @function
\name:
        .cfi_startproc
        .endm

        .macro  end_function name
        .cfi_endproc
        .size   \name, . - \name
        .endm

        .text
        function trampoline_code
        .set    slot, 0
        .rept   TRAMPOLINE_COUNT
        endbr64
        .if     slot < TRAMPOLINE_FIRST_WIDE * 16
        mov     trampoline_slots + slot + 8(%rip), %r9
        .else
        mov     trampoline_slots + slot + 8(%rip), %r11
        .endif
        jmp     *trampoline_slots + slot(%rip)
        .balign TRAMPOLINE_SIZE, 0xcc
        .set    slot, slot + 16
        .endr
        end_function trampoline_code

        .macro  route name
        function trampoline_route_\name
        endbr64
        .irp    register, rdi, rsi, r9
        push    %\register
        .cfi_adjust_cfa_offset 8
        .endr
        mov     %rsi, %rdx
        mov     %r9, %rsi
        call    loader_hook_\name\()_route
        .irp    register, r9, rsi, rdi
        pop     %\register
        .cfi_adjust_cfa_offset -8
        .endr
        jmp     *%rax
        end_function trampoline_route_\name
        .endm

        route   dlopen
        route   dlsym

        .section .note.GNU-stack, "", @progbits
