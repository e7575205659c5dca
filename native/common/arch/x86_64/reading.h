/* Frames of x86 code that has no tables, as all of musl's, from reading the code itself. i386
 * shares this. No allocation and no state, so it is safe anywhere. */
#pragma once

#include "cfi.h"

struct code_place {
    const uint8_t *begin, *end; /* the readable code */
    const uint8_t *pc;
    bool interrupted;
};

/* For a signal trampoline, or by following the code to where it returns. */
bool reading_find_row(struct code_place place, struct cfi_row *row);

/* For a function that never returns, by following it from its start. */
bool reading_find_row_from(const uint8_t *start, struct code_place place, struct cfi_row *row);

/* Of code that never returns: whether it has the shape `exit(function())`, as a thread's root has.
 */
bool reading_is_root(struct code_place place);
