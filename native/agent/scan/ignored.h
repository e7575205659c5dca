/* FORKTAIL_IGNORE: blocks that are leaked on purpose. They get no verdict, and are roots.
 *
 * Between scans the block table has no use for its marks, so one of them says this. It goes with
 * the slot when the block is freed. */
#pragma once

#include "forktail.h"

#include "marker.h"

#define MARK_IGNORED VERDICT_INDIRECT

/* As pools_answer. Safe in a signal handler, after fork and under threads. */
bool ignored_answer(const struct forktail_question_1 *question, size_t *answer);

/* Call before anything is marked, inside memory_guarded. */
void ignored_scan(struct marker *marker);

/* Call after the marks are cleared: it takes the blocks out of the tallies, and marks them again.
 */
void ignored_restore(struct marker *marker);
