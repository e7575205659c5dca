/* Puts crashes and heap errors in the log. A mistake that is made again is only counted.
 *
 * Safe in a signal handler, after fork and under threads. In a vfork child nothing is recorded. */
#pragma once

#include "arch.h"
#include "errors.h"

/* A key stands for one mistake, as by its kind, its stack and its block's site. It is never 0.
 * Returns whether that is all there is to do, which is quick to find out. */
bool errors_count_again(uint64_t key);

/* The stack is unwound from `from`, or from the caller if that is NULL. It takes care of a stack
 * of its own. */
void errors_report(uint64_t key, const struct error_facts *facts, const struct registers *from);

/* The next two need much stack, and signals blocked. Either text may be NULL. */
void errors_report_crash(const struct error_facts *facts, const struct registers *from,
                         const char *message, const char *exception);

/* Another thread at the time of the last crash. With a `tid` of 0, why there is none. */
void errors_report_thread(int tid, const char *name, const struct registers *from,
                          enum cause cause);
