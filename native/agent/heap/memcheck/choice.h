/* Which small blocks get a guard page. One costs some microseconds and a page of memory, so it goes
 * to the first block of every site, to all the blocks of a small process, and as far as allowances
 * last, to a falling share of the rest.
 *
 * Safe in a signal handler, after fork and under threads. */
#pragma once

#include "compiler.h"

/* One thread state's. */
struct choice {
    uint64_t random;
    uint32_t credit;
};

/* `earlier` is how many blocks the thread has had from the site. */
bool choice_guards(struct choice *choice, uint64_t earlier);

/* Overflows are commoner than underflows. But padding hides most of them from a guard after. */
static inline bool choice_guards_before(uint64_t earlier, bool is_padded) {
    return (earlier & (is_padded ? 1 : 7)) == 1;
}

/* Call when a small block with a guard page begins its life, with 1, and ends it, with -1. */
void choice_count_live(int change);
