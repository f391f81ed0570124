// Signal context.
#include "native/trace/x86_64/thunk_code.h"

#define FRAME 88 // of a `struct thunk_frame`, what lies below rbp
#define THUNK -8(%rbp)
#define BYTES %r11
// x87, SSE, AVX and the upper halves of zmm0-15: wherever arguments and results can be.
#define STATE_PARTS 0x47
#define STATE_SIZE 1728
#define STATE_HEADER 512

        .macro  each_register action
        .set    place, -16
        .irp    register, rdi, rsi, rdx, rcx, r8, r9, rax, r10
        \action \register
        .set    place, place - 8
        .endr
        .endm

        .macro  save register
        mov     %\register, place(%rbp)
        .endm

        .macro  restore register
        mov     place(%rbp), %\register
        .endm

        // Calls `function` with the frame, and leaves its result in r11.
        .macro  call_aside function
        lea     -FRAME - STATE_SIZE(%rbp), %rsp
        and     $-64, %rsp
        each_register save
        xor     %edx, %edx
        .irp    word, 0, 1, 2, 3, 4, 5, 6, 7
        mov     %rdx, STATE_HEADER + 8 * \word(%rsp)
        .endr
        mov     $STATE_PARTS, %eax
        xsave64 (%rsp)
        lea     -FRAME(%rbp), %rdi
        call    \function
        mov     %rax, %r11
        xor     %edx, %edx
        mov     $STATE_PARTS, %eax
        xrstor64 (%rsp)
        .endm

        .text
        .balign THUNK_STUB_SIZE
        .globl  thunk_code, thunk_code_end
        .hidden thunk_code, thunk_code_end
        .type   thunk_code, @function
thunk_code:
        .cfi_startproc
        .set    slot, 0
        .rept   THUNK_COUNT
        endbr64
        lea     thunks + slot(%rip), %r11
        .byte   0xe9 // a jump that is five bytes long, however near
        .long   .Lcommon - . - 4
        .set    slot, slot + THUNK_SIZE
        .endr

.Lcommon:
        cmpl    $0, THUNK_FUNCTION(%r11)
        jne     .Ltraced
        jmp     *(%r11)

.Ltraced:
        push    %rbp
        .cfi_def_cfa_offset 16
        .cfi_offset %rbp, -16
        mov     %rsp, %rbp
        .cfi_def_cfa_register %rbp
        push    %r11
        call_aside thunk_enter
        test    BYTES, BYTES
        js      .Luntimed

        // The copy is aligned as the arguments are, to as much as 64 bytes.
        lea     16(%rbp, BYTES), %rax
        and     $63, %eax
        lea     -FRAME - 64(%rbp), %rcx
        and     $-64, %rcx
        lea     (%rcx, %rax), %rsp
        jmp     2f
1:      pushq   16(%rbp, BYTES)
2:      sub     $8, BYTES
        jns     1b
        each_register restore
        mov     THUNK, %r11
        call    *(%r11)

        call_aside thunk_leave
        each_register restore
        .cfi_remember_state
        leave
        .cfi_def_cfa %rsp, 8
        .cfi_restore %rbp
        ret

.Luntimed:
        .cfi_restore_state
        each_register restore
        mov     THUNK, %r11
        leave
        .cfi_def_cfa %rsp, 8
        .cfi_restore %rbp
        jmp     *(%r11)
        .cfi_endproc
thunk_code_end:
        .size   thunk_code, . - thunk_code

        .section .note.GNU-stack, "", @progbits
