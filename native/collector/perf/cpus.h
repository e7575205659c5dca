/* The CPUs that get perf events: all that are online, whichever of them we may run on ourselves. A
 * process can widen its affinity or change its cpuset at any time.
 *
 * libc's counts are of no use. musl's is that of our affinity, glibc's includes CPUs that are not
 * plugged in, and the numbers of those that are online may have holes. */
#pragma once

#include "base/support.h"

extern struct cpus {
    int *numbers;
    size_t count;
} cpus;

void cpus_choose(void);

/* Records each CPU that has come online unwatched. Events cannot be added to those that processes
 * have inherited, so it is a gap. `lose_events` says that a CPU's events end when it goes offline.
 */
void cpus_poll(bool lose_events);
