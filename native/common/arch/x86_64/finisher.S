#include "finisher.h"
#if defined(__CET__) && __has_include(<cet.h>)
#include <cet.h> /* for its note */
#endif

#define JOB(word) ((word) * 8)(%rsp)
#define RED_ZONE 128

.macro load_arguments from
    mov JOB(\from + 1), %rdi
    mov JOB(\from + 2), %rsi
    mov JOB(\from + 3), %rdx
    mov JOB(\from + 4), %r10
    mov JOB(\from + 5), %r8
    mov JOB(\from + 6), %r9
.endm

/* A call leaves its return address in rcx, so that is free for the jump back. */
    .text
    .globl own_finisher
    .hidden own_finisher
    .type own_finisher, @function
own_finisher:
    .cfi_startproc
    .cfi_def_cfa_offset JOB_WORDS * 8 + RED_ZONE
    .cfi_offset rip, -RED_ZONE - 8
1:  syscall
    cmp JOB(JOB_PASSED), %rax
    je 4f
    test %rax, %rax
    jle 2f
    add %rax, JOB(JOB_TOTAL)
2:  cmp JOB(JOB_WANTED), %rax
    jne 3f
    movq $NO_RESULT, JOB(JOB_WANTED)
    mov JOB(JOB_NEXT), %rax
    load_arguments JOB_NEXT
    jmp 1b
3:  mov JOB(JOB_TOTAL), %rcx
    test %rcx, %rcx
    cmovnz %rcx, %rax
4:  load_arguments JOB_CALL
    add $JOB_FLAGS * 8, %rsp
    .cfi_def_cfa_offset 16 + RED_ZONE
    popf
    .cfi_adjust_cfa_offset -8
    pop %rcx
    .cfi_adjust_cfa_offset -8
    .cfi_register rip, rcx
    lea RED_ZONE(%rsp), %rsp
    .cfi_def_cfa_offset 0
    notrack jmp *%rcx
    .cfi_endproc
    .org own_finisher + FINISHER_BYTES
    .size own_finisher, FINISHER_BYTES

#undef JOB
#include "../i386/finisher.S"
