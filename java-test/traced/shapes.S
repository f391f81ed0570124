// Functions with each kind of exit, whatever the compiler would make of them.

        .macro  function name
        .globl  \name
        .type   \name, @function
\name:
.L\name:
        .cfi_startproc
        .endm

        .macro  end_function name
        .cfi_endproc
        .size   \name, . - \name
        .endm

        .text
        .type   relay, @function
relay:
        .cfi_startproc
        jmp     sleeper@plt
        end_function relay

        function shape_tail
        nop
        jmp     relay
        end_function shape_tail

        function shape_tail_by_plt
        jmp     sleeper@plt
        end_function shape_tail_by_plt

        function shape_tail_if_positive
        test    %rdi, %rdi
        jg      relay
        xor     %eax, %eax
        ret
        end_function shape_tail_if_positive

        function shape_tail_to_thrower
        jmp     shape_thrower@plt
        end_function shape_tail_to_thrower

        // Calls labs, or else `next`.
        function shape_leaves_if_negative
        test    %rdi, %rdi
        js      labs@plt
        sub     $8, %rsp
        .cfi_adjust_cfa_offset 8
        call    *%rsi
        add     $8, %rsp
        .cfi_adjust_cfa_offset -8
        ret
        end_function shape_leaves_if_negative

        function shape_loop_at_entry
        dec     %rdi
        jg      .Lshape_loop_at_entry
        mov     %rdi, %rax
        ret
        end_function shape_loop_at_entry

        // Case 1 sleeps for 3 ms.
        function shape_switch
        lea     .Lcases(%rip), %rdx
        movslq  (%rdx,%rdi,4), %rax
        add     %rdx, %rax
        jmp     *%rax
0:      xor     %eax, %eax
        ret
1:      mov     $3000, %edi
        jmp     relay
        end_function shape_switch

        .section .rodata
        .balign 4
.Lcases:
        .long   0b - .Lcases, 1b - .Lcases

        .text
        function shape_cold
        push    %rbx
        .cfi_adjust_cfa_offset 8
        test    %rdi, %rdi
        jnz     shape_cold.cold
        mov     $1, %eax
        pop     %rbx
        .cfi_adjust_cfa_offset -8
        ret
        end_function shape_cold

        function shape_empty
        ret
        end_function shape_empty

        // The data decodes as an instruction that hides the next one, whose operand has a `ret`.
        function shape_with_data
        jmp     1f
        .byte   0xb0
1:      mov     $0xc3c3c3c3, %eax
        ret
        end_function shape_with_data

        .section .text.unlikely, "ax", @progbits
        .type   shape_cold.cold, @function
shape_cold.cold:
        .cfi_startproc
        .cfi_def_cfa_offset 16
        mov     $2, %eax
        pop     %rbx
        .cfi_adjust_cfa_offset -8
        ret
        end_function shape_cold.cold

        .section .note.GNU-stack, "", @progbits
