/* Double, invalid and mismatched frees. They are only reported: the allocator then does what it
 * would have done. Where blocks may be unknown, only what is certain is reported.
 *
 * Safe in a signal handler, after fork and under threads. */
#pragma once

#include "allocators.h"
#include "blocks.h"
#include "errors.h"

/* Call before `hook` passes on an address at which the table has no block. `ra` and `sp` are its
 * caller's. */
void bad_frees_judge(uintptr_t block, enum hook hook, uintptr_t ra, uintptr_t sp);

/* Reports a free of what `facts` describe, which is not the start of a live block. */
void bad_frees_report(uintptr_t block, enum hook hook, const struct error_facts *facts);

/* Call when a block has gone to a function of a family that its site bars. */
void bad_frees_mismatch(uintptr_t block, struct taken taken, enum hook hook);

/* Call with each block that the allocator takes from itself. libc or the program may free it. */
void bad_frees_allow(uintptr_t block);
