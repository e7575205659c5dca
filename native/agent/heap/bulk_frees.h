/* Calls that free all the blocks of a part of the heap: mimalloc's heaps and subprocesses, and
 * jemalloc's arenas. Each function here comes before the real call, asks the allocator which blocks
 * are about to go, and counts them as freed. If it cannot ask, the call is a gap. */
#pragma once

#include "allocators.h"
#include "compiler.h"

/* Call with each new site. */
void bulk_note_site(uint32_t site, enum hook hook);

void bulk_before_heap_destroy(uintptr_t heap);
void bulk_before_subproc_destroy(uintptr_t subproc);

/* These return whether any block was counted. If so, and the call fails, say so. */
bool bulk_before_mallctl(const char *name, bool sets);
bool bulk_before_mallctlbymib(const size_t *mib, size_t length);
void bulk_after_refusal(void);
