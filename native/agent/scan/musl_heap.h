/* musl's allocator maps its memory where no hook sees it, and keeps libc's own blocks there among
 * the program's. So that memory is a root, all but the parts that the allocator says are unused.
 * Call only inside memory_guarded. */
#pragma once

#include "compiler.h"

void musl_heap_begin_scan(void);

/* For an address that is in no known block: whether it is in a free slot, or in what is left over
 * of a known block's slot. */
bool musl_heap_is_unused(uintptr_t address);
