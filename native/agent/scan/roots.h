/* Where a scan starts: the threads' registers, what the kernel holds, and every mapping that may
 * hold the program's pointers.
 *
 * It works by exclusion. Memory is a root unless it is known to be the agent's, the allocator's or
 * dead, so what is not understood can hide a leak but cannot invent one. Call inside
 * memory_guarded, after stacks_survey. */
#pragma once

#include "base/proc.h"
#include "marker.h"
#include "stacks.h"

struct roots {
    struct marker *marker;
    const struct stacks *stacks;
    struct range words; /* more of them, from registers or from the collector */
    bool asks_kernel;   /* what it holds, since `words` does not say */
};

/* Marks all that they lead to. */
enum cause roots_scan(const struct roots *roots);

/* Visits the roots in memory until `visit` returns false. With `unlikely_too`, also those that the
 * program cannot write to or cannot read at present. */
typedef bool root_visitor(const struct root *root, void *context);
enum cause roots_each(const struct roots *roots, bool unlikely_too, root_visitor *visit,
                      void *context);

/* Visits copies of the other roots. Returns why some could not be read, if so. */
enum cause roots_each_copy(const struct roots *roots, void (*visit)(struct range, void *),
                           void *context);

bool roots_may_be_in(const struct proc_mapping *mapping);
