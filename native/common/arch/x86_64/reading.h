/* Frames of x86 code that has no tables, as all of musl's, from reading the code itself. i386
 * shares this. No allocation and no state, so it is safe anywhere. */
#pragma once

#include "cfi.h"

struct code_place {
    const uint8_t *begin, *end; /* the readable code */
    const uint8_t *pc;
    bool interrupted;
};

/* Those of musl's functions that never return, and call code that may be on a stack. */
#define READING_NEVER_RETURN "exit\0quick_exit\0pthread_exit\0abort\0__assert_fail\0"

/* For code that a signal handler returns to. */
bool reading_find_signal_row(struct code_place place, struct cfi_row *row);

/* By following the code to where it returns. `row->function` is 0. */
bool reading_find_row(struct code_place place, struct cfi_row *row);

/* For a function that never returns, by following it from its start. */
bool reading_find_row_from(const uint8_t *start, struct code_place place, struct cfi_row *row);

/* For code that never returns, if it has the shape `exit(function())`, as a thread's root has. */
bool reading_find_root(struct code_place place, struct cfi_row *row);
