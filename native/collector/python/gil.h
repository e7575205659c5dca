/* The global interpreter locks of a process. Each interpreter may have its own. */
#pragma once

#include "base/support.h"
#include "python.h"

/* Whether a futex is part of a GIL, which needs no symbols. */
bool gil_has_futex(const struct python *python, pid_t tid, uintptr_t futex);

/* Lists the thread states that hold one, and returns how many. */
size_t gil_holders(const struct python *python, pid_t tid, uintptr_t *states, size_t room);
