/* Hooks on libc's functions for memory, strings and files, which check exactly the bytes that they
 * are given. That reaches what no guard page does: a block's padding, its other side, and every
 * block that has no guard. The hooks are safe in a signal handler, after fork and under threads. */
#pragma once

#include "compiler.h"

/* Call at the start. */
void ranges_begin(void);

/* The function that a hook stands for, whose symbol now leads to it; any other address as it is. */
uintptr_t ranges_original(uintptr_t address);

/* libc's own, which are faster than the agent's, and are not checked. */
void ranges_copy(uintptr_t to, uintptr_t from, size_t size);
void ranges_clear(uintptr_t start, size_t size);
