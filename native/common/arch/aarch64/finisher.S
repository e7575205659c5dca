#include <sys/syscall.h>

#include "calls.h"
#include "finisher.h"

#define JOB(word) [sp, (word) * 8]

    .text
    .globl own_finisher
    .hidden own_finisher
    .type own_finisher, %function
    .p2align 2
own_finisher:
    .cfi_startproc
    .cfi_def_cfa_offset (JOB_WORDS + FRAME_WORDS) * 8
    .cfi_offset x30, (JOB_PC - JOB_WORDS - FRAME_WORDS) * 8
1:  svc 0
    ldr x1, JOB(JOB_PASSED)
    cmp x0, x1
    b.eq 3f
    ldr x1, JOB(JOB_TOTAL)
    bic x2, x0, x0, asr 63
    add x1, x1, x2
    str x1, JOB(JOB_TOTAL)
    ldr x2, JOB(JOB_WANTED)
    cmp x0, x2
    b.ne 2f
    mov x2, NO_RESULT
    str x2, JOB(JOB_WANTED)
    ldr x8, JOB(JOB_NEXT)
    ldp x0, x1, JOB(JOB_NEXT + 1)
    ldp x2, x3, JOB(JOB_NEXT + 3)
    ldp x4, x5, JOB(JOB_NEXT + 5)
    b 1b
2:  cmp x1, 0
    csel x0, x1, x0, ne
3:  str x0, JOB(JOB_WORDS + FRAME_REGISTERS)
    mov x0, -1 /* for a stop at the end of this call, which looks like the program's own */
    mov x8, SYS_rt_sigreturn
    add sp, sp, JOB_WORDS * 8
    .cfi_undefined x30
    svc 0
    .cfi_endproc
    .org own_finisher + FINISHER_BYTES
    .size own_finisher, FINISHER_BYTES

    .section .note.GNU-stack, "", %progbits
