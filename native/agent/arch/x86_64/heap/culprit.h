/* A watchpoint traps after its instruction, and says neither where that began nor how much it has
 * read. This finds out from the code. No state, so it is safe anywhere. */
#pragma once

#include "compiler.h"

struct culprit {
    uintptr_t pc;    /* 0 if it is unknown, or if the instruction has moved the stack pointer */
    unsigned width;  /* of a scalar load, or 0 for anything else */
    bool only_reads; /* false if that is not known */
};

/* The instruction that ends at `pc`. */
struct culprit culprit_before(uintptr_t pc);
