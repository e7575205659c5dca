/* Where a scan starts: every mapping that may hold the program's pointers.
 *
 * It works by exclusion. Memory is a root unless it is known to be the agent's, the allocator's or
 * dead stack, so what is not understood can hide a leak but cannot invent one. */
#pragma once

#include "base/proc.h"
#include "marker.h"
#include "world.h"

/* `sp` is where the calling thread's live stack begins, or 0. Call inside memory_guarded. */
enum cause roots_scan(struct marker *marker, const struct world *world, uintptr_t sp);

bool roots_may_be_in(const struct proc_mapping *mapping);
