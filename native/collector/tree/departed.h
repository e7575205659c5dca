/* Exit statuses that nobody told us: a process was killed, and its parent is not ours to ask. From
 * Linux 6.15, a pidfd gives the status once the process has been reaped. */
#pragma once

#include "base/support.h"

/* Takes over the pidfd of a process that has ended. */
void departed_add(pid_t pid, int pidfd);

/* Writes the statuses that are known by now, and gives up on old entries, or on all. */
void departed_poll(bool last_call);
