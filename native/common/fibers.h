/* The first function of a fiber has no caller. What it has in place of a return address depends on
 * the library that made the fiber. No state: safe anywhere. */
#pragma once

#include "cfi.h"

/* The code around a return address. */
enum { FIBER_BYTES_BEFORE = 4, FIBER_BYTES = 32 };

/* minicoro's and llco's. It counts only where no code is. */
static inline bool fiber_is_dummy(uintptr_t ra) {
    return (uint32_t)ra == 0xdeaddead;
}

/* The end of Boost.Context's make_fcontext, which PHP, brpc and others have copied. It has no
 * unwind tables, and often no symbol. */
bool fiber_is_finish(const uint8_t code[FIBER_BYTES]);

/* Some give the start of a function. Then the byte before may be the end of another, and have a
 * row. That one's last instruction shows that it has made no call. */
static inline bool fiber_may_be_planted(const struct cfi_row *row, uintptr_t ra) {
    return row->size && ra == row->function + row->size;
}

bool fiber_follows_return(const uint8_t code[FIBER_BYTES_BEFORE]);
