/* The last work of a process that a signal ends: the report of a crash, and the leak scan.
 *
 * Its other threads run on for a moment longer than they would have, as if the signal had come that
 * much later. But none of them may end the process first, which would change its status.
 *
 * Safe in a signal handler, after fork and under threads. */
#pragma once

#include "compiler.h"

/* Call at the start, or with the other threads stopped. */
void death_begin(bool scans);

/* Returns at once, unless another thread is about to end the process with a signal. */
void death_await(void);
