/* Taking in processes that are already running: some pids, a cgroup or the machine. */
#pragma once

#include "base/support.h"

/* Returns 0, or the errno by which perf events were refused; the ptrace sampler then takes over.
 * Ends the collector if there is no way to record. */
int attach(void);

/* Follows a thread that was being born just as its parent was attached to. */
void attach_poll(void);

/* Whether all that was attached to has ended. */
bool attach_is_over(void);
