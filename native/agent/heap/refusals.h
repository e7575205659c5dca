/* The agent's memory counts towards `ulimit -v` and `-d`, and cannot be given back while threads
 * use it. So when the program is refused memory that it might have had, that is told as a gap.
 *
 * Safe in a signal handler, after fork and under threads. */
#pragma once

#include "compiler.h"

/* Call when a request for `size` more bytes has failed. Returns 0, so that a hook can end with it.
 */
COLD uintptr_t refusals_note(size_t size);
