/* Taking the agent's hooks out again: at the end, or from a guard process if we are killed. */
#pragma once

#include "base/support.h"

/* Starts the guard, for the processes whose agent has `token`. If we are killed, it calls
 * `clean_up` first. */
void leaving_guard(uint64_t token, void (*clean_up)(void));

/* This process may have the hooks, and so may all that descend from it. */
void leaving_note(pid_t pid);

void leaving_now(void);
