/* x86-64 includes this too, as bytes to copy into its 32-bit programs. */
#include "finisher.h"

#ifdef __x86_64__
#define NAME narrow_finisher
#define UNWIND(...)
    .section .rodata
    .code32
#else
#define NAME own_finisher
#define UNWIND(...) __VA_ARGS__
    .text
    .type NAME, @function
#endif

#define JOB(word) ((word) * 4)(%esp)

.macro load_narrow_arguments from
    mov JOB(\from + 1), %ebx
    mov JOB(\from + 2), %ecx
    mov JOB(\from + 3), %edx
    mov JOB(\from + 4), %esi
    mov JOB(\from + 5), %edi
    mov JOB(\from + 6), %ebp
.endm

    .globl NAME
    .hidden NAME
NAME:
    UNWIND(.cfi_startproc)
    UNWIND(.cfi_def_cfa_offset JOB_WORDS * 4)
    UNWIND(.cfi_offset ebx, (JOB_CALL + 1 - JOB_WORDS) * 4)
    UNWIND(.cfi_offset esi, (JOB_CALL + 4 - JOB_WORDS) * 4)
    UNWIND(.cfi_offset edi, (JOB_CALL + 5 - JOB_WORDS) * 4)
    UNWIND(.cfi_offset ebp, (JOB_CALL + 6 - JOB_WORDS) * 4)
1:  int $0x80
    cmp JOB(JOB_PASSED), %eax
    je 4f
    test %eax, %eax
    jle 2f
    add %eax, JOB(JOB_TOTAL)
2:  cmp JOB(JOB_WANTED), %eax
    jne 3f
    movl $NO_RESULT, JOB(JOB_WANTED)
    mov JOB(JOB_NEXT), %eax
    load_narrow_arguments JOB_NEXT
    jmp 1b
3:  cmpl $0, JOB(JOB_TOTAL)
    je 4f
    mov JOB(JOB_TOTAL), %eax
4:  load_narrow_arguments JOB_CALL
    add $JOB_FLAGS * 4, %esp
    UNWIND(.cfi_def_cfa_offset 8)
    popfl
    UNWIND(.cfi_def_cfa_offset 4)
    ret
    UNWIND(.cfi_endproc)
    .org NAME + FINISHER_BYTES
    .size NAME, FINISHER_BYTES

    .section .note.GNU-stack, "", @progbits
