/* What the leak scan needs to know of a Python process, and cannot tell at its end.
 *
 * Safe in a signal handler, after fork and under threads. */
#pragma once

#include "python/interpreter.h"

/* Call for each new site of a process that has an interpreter. */
void python_origins_note(uint32_t site, bool is_pymallocs, uint64_t innermost_frame);

/* Whether the interpreter called the allocator. Only such a block can be an object. */
bool python_origins_has(uint32_t site);

/* Call now and then with the calling thread's state, while that may be read. */
void python_origins_note_thread(const struct interpreter *interpreter, uintptr_t state);

/* Whether the interpreter has ended while it had daemon threads. It then forgets their frames, and
 * does not release what those refer to. */
bool python_origins_has_abandoned(const struct interpreter *interpreter);
