/* The blocks that glibc's malloc had handed out before an attach, as its headers tell of them.
 * Call inside memory_guarded. */
#pragma once

#include "store.h"

#define CHUNK_ALIGNMENT (2 * sizeof(uintptr_t))

/* Added to the address at which a stretch of memory begins. The last is for the caller to add. */
enum { CHUNK_IS_EMPTY = 1, CHUNK_IS_UNKNOWN = 2, CHUNK_IS_POINTED_TO = 4, CHUNK_FLAGS = 7 };

/* The size in the header before a block, if the next header bears it out; else 0. */
size_t chunk_size(uintptr_t start, uintptr_t limit);

/* Appends to `chunks` where each stretch in `range` begins. Call in the order of addresses. */
void chunks_list(struct array *chunks, struct range range);

/* The entry of the stretch that has `address`. A block that the agent knows counts as empty, and so
 * does a free one. */
uintptr_t chunks_find(const struct array *chunks, uintptr_t address);
