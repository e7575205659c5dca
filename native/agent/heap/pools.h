/* FORKTAIL_ALLOC and FORKTAIL_FREE.
 *
 * Blocks must not overlap, so a block from malloc that a pool carves up leaves the heap, and counts
 * as one of the program's mappings until it is freed. The pool's blocks in it go with it. Those of
 * a pool that is reset without a word go when their place is handed out again.
 *
 * Safe in a signal handler, after fork and under threads. */
#pragma once

#include "forktail.h"

#include "compiler.h"

/* Whether the question is from one of the two macros. If so, `*answer` is what confstr returns. */
bool pools_answer(const struct forktail_question_1 *question, size_t *answer);
