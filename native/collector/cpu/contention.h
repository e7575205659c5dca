/* Charging a round's waits for locks to the stacks that waited, and to those that held the locks.
 */
#pragma once

#include "tracked.h"

/* Call once all of its threads have been looked at. It leaves the holders that are running due for
 * a stop, which earlier would lengthen the very waits that are being counted. Returns whether
 * there is any. */
bool contention_charge(struct process *process, uint64_t before, uint64_t now);
