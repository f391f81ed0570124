#include "agent/hotspot/x86_64/jni_thunks.h"

// r10 and r11 hold nothing at a call of a C function.
        .text
        .balign 16
        .globl  straddle_jni_thunks
        .hidden straddle_jni_thunks
        .type   straddle_jni_thunks, @function
straddle_jni_thunks:
        .cfi_startproc
        .set    method, 0
        .rept   JNI_METHOD_LIMIT
        mov     $method, %r11d
        .byte   0xe9                    // jmp, kept long so that all thunks have one size
        .long   1f - . - 4
        .set    method, method + 1
        .endr
1:      mov     jni_current_method@gottpoff(%rip), %r10
        mov     %r11d, %fs:(%r10)
        mov     %fs:0, %r10
        shr     $12, %r10
        imul    $0x9e3779b1, %r10d, %r10d
        shr     $32 - JNI_STRIPE_BITS, %r10d
        imul    $JNI_METHOD_LIMIT, %r10d, %r10d
        add     %r11d, %r10d
        imul    $JNI_ROW_SIZE, %r10d, %r10d
        add     jni_counter_rows(%rip), %r10
        lock incq (%r10)
        lea     jni_thunk_targets(%rip), %r10
        jmp     *(%r10, %r11, 8)
        .cfi_endproc
        .size   straddle_jni_thunks, . - straddle_jni_thunks

        .section .note.GNU-stack, "", @progbits
