/* What every architecture's stubs.S is written with. */

#ifdef __arm__
#define ALIGNMENT 2
#define BEGIN_TABLES .fnstart
#define END_TABLES .fnend
#else
#define ALIGNMENT 4
#define BEGIN_TABLES .cfi_startproc
#define END_TABLES .cfi_endproc
#endif

.macro function name
    .text
    .globl \name
    .type \name, %function
    .p2align ALIGNMENT
\name:
    BEGIN_TABLES
.endm

.macro private name
    .hidden \name
    function \name
.endm

/* A place within a function that C code refers to. */
.macro label name
    .globl \name
    .hidden \name
\name:
.endm

.macro end name
    END_TABLES
    .size \name, . - \name
.endm

    .section .note.GNU-stack, "", %progbits
    .text
