/* The kernel's account of the tree, from inherited perf task records. It is the witness for
 * processes that the agent never entered. */
#pragma once

#include "support.h"

/* Follows `pid` and all its descendants. Returns 0, or the errno of the refusal. */
int tasks_open(pid_t pid);

void tasks_drain(void);
void tasks_close(void);

/* Whether the kernel is still following any process. */
bool tasks_alive(void);
