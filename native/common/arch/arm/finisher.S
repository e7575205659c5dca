#include "finisher.h"

#define JOB(word) [sp, #(word) * 4]

    .syntax unified
    .arm
    .text
    .globl own_finisher
    .hidden own_finisher
    .type own_finisher, %function
    .p2align 2
own_finisher:
    .fnstart
    .save {pc}
    .pad #JOB_PC * 4
1:  svc #0
    ldr r1, JOB(JOB_PASSED)
    cmp r0, r1
    beq 2f
    ldr r1, JOB(JOB_TOTAL)
    cmp r0, #0
    addgt r1, r1, r0
    str r1, JOB(JOB_TOTAL)
    ldr r2, JOB(JOB_WANTED)
    cmp r0, r2
    bne 3f
    mov r2, #-NO_RESULT
    rsb r2, r2, #0
    str r2, JOB(JOB_WANTED)
    ldr r7, JOB(JOB_NEXT)
    add r0, sp, #(JOB_NEXT + 1) * 4
    ldm r0, {r0-r5}
    b 1b
3:  cmp r1, #0
    movne r0, r1
2:  ldr r1, JOB(JOB_FLAGS)
    msr APSR_nzcvq, r1
    ldr r7, JOB(JOB_CALL)
    add r1, sp, #(JOB_CALL + 2) * 4
    ldm r1, {r1-r5}
    add sp, sp, #JOB_PC * 4
    pop {pc}
    .fnend
    .org own_finisher + FINISHER_BYTES
    .size own_finisher, FINISHER_BYTES

    .section .note.GNU-stack, "", %progbits
