// Signal context.
        .text
        .globl  call_on_stack
        .hidden call_on_stack
        .type   call_on_stack, @function
call_on_stack:
        .cfi_startproc
        // Tells an unwinder that the caller may be on another stack.
        .cfi_signal_frame
        push    %rbp
        .cfi_def_cfa_offset 16
        .cfi_offset %rbp, -16
        mov     %rsp, %rbp
        .cfi_def_cfa_register %rbp
        mov     %rdx, %rsp
        call    *%rsi
        leave
        .cfi_def_cfa %rsp, 8
        ret
        .cfi_endproc
        .size   call_on_stack, . - call_on_stack

        .section .note.GNU-stack, "", @progbits
