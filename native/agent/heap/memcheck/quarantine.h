/* Freed blocks wait here before their slots are used again, the oldest first.
 *
 * Lock-free: safe in a signal handler, after fork and under threads. */
#pragma once

#include "slots.h"

/* What one thread state has freed and not yet handed in: packed slots, and paged ones. */
struct intake {
    struct batch {
        struct slot *first;
        size_t bytes;
    } batches[2];
};

/* Closes or seals a slot whose state is 0, and gives it its state. Those that make way for it go to
 * `stock`. With no `intake`, as when the recording has ended, the slot is never used again. */
void quarantine_add(struct intake *intake, struct stock *stock, struct slot *slot, uint32_t site);
