/* The finisher: a few instructions that make the rest of a system call that a stop has cut short,
 * and return to the program with the sum, and with every other register as it was. They run at any
 * address, and need no tracer once they have begun.
 *
 * A thread enters at the first instruction, which makes a call, with sp at a job: a row of words
 * just below its own stack. What a call returns above 0 is added to the total. If it returns what
 * is wanted, one more call follows. With a total of 0, the program gets the call's own result. */
#pragma once

#define FINISHER_BYTES 208

/* The words before the mark are for what the calls' arguments point to. */
#define JOB_MARK 28 /* the finisher's address, xor JOB_MAGIC */
#define JOB_TOTAL 29
#define JOB_WANTED 30
#define JOB_PASSED 31 /* an error that is returned in place of the total */
#define JOB_NEXT 32   /* a call's number, and six arguments */
#define JOB_CALL 39   /* the same of the program's own call */
#define JOB_FLAGS 46
#define JOB_PC 47
#define JOB_WORDS 48

#define JOB_MAGIC 0x4a0bf1a5
#define NO_RESULT (-4096) /* of any call */

#ifndef __ASSEMBLER__
#include "compiler.h"

/* The second is for the 32-bit programs of an x86-64 machine. */
extern const uint8_t own_finisher[FINISHER_BYTES], narrow_finisher[FINISHER_BYTES];

/* Whether a thread is in a finisher, given the word that would be its job's mark. */
static inline bool finisher_has(uintptr_t pc, uintptr_t mark) {
    return pc - (mark ^ JOB_MAGIC) < FINISHER_BYTES;
}
#endif
