# Unwind rules that only hand-written code has: by_hand > in_scratch > by_expression > calls.
    .text

# The CFA is in rbx, and the return address in r12.
    .globl by_hand
    .type by_hand, @function
by_hand:
    .cfi_startproc
    push %rbx
    .cfi_adjust_cfa_offset 8
    .cfi_offset rbx, -16
    push %r12
    .cfi_adjust_cfa_offset 8
    .cfi_offset r12, -24
    lea 24(%rsp), %rbx
    .cfi_def_cfa rbx, 0
    mov -8(%rbx), %r12
    .cfi_remember_state
    .cfi_register rip, r12
    movq $0, -8(%rbx)
    and $-64, %rsp
    call in_scratch
    mov %r12, -8(%rbx)
    .cfi_restore_state
    lea -24(%rbx), %rsp
    .cfi_def_cfa rsp, 24
    pop %r12
    .cfi_adjust_cfa_offset -8
    .cfi_restore r12
    pop %rbx
    .cfi_adjust_cfa_offset -8
    .cfi_restore rbx
    ret
    .cfi_endproc
    .size by_hand, . - by_hand

# The CFA is in r11, which its callee keeps for it.
    .type in_scratch, @function
in_scratch:
    .cfi_startproc
    mov %rsp, %r11
    .cfi_def_cfa_register r11
    sub $200, %rsp
    and $-32, %rsp
    call by_expression
    mov %r11, %rsp
    .cfi_def_cfa_register rsp
    ret
    .cfi_endproc
    .size in_scratch, . - in_scratch

# The CFA is *(rsp + 8) + 8, as in OpenSSL's routines.
    .type by_expression, @function
by_expression:
    .cfi_startproc
    mov %rsp, %rax
    .cfi_def_cfa_register rax
    push %r11
    .cfi_offset r11, -16
    sub $64, %rsp
    and $-64, %rsp
    mov %rax, 8(%rsp)
    .cfi_escape 0x0f, 5, 0x77, 8, 0x06, 0x23, 8
    call calls@PLT
    mov 8(%rsp), %rsi
    .cfi_def_cfa_register rsi
    mov -8(%rsi), %r11
    .cfi_restore r11
    mov %rsi, %rsp
    .cfi_def_cfa_register rsp
    ret
    .cfi_endproc
    .size by_expression, . - by_expression

# Older versions of rustc call this for a large frame, and have it in their own library.
    .globl __rust_probestack
    .hidden __rust_probestack
    .type __rust_probestack, @function
__rust_probestack:
    .cfi_startproc
    ret
    .cfi_endproc
    .size __rust_probestack, . - __rust_probestack

    .section .note.GNU-stack, "", @progbits
