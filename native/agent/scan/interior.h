/* What a pointer into the middle of a block means. Call only inside memory_guarded. */
#pragma once

#include "heap/blocks.h"

/* Whether it is one of the well-known ways of holding a block by its middle. These are valgrind's
 * four default heuristics, so that the verdicts agree, Redis's strings and Python's objects. */
bool interior_is_deliberate(const struct block *block, uintptr_t pointer);

/* Whether it is glibc's pointer to the next chunk, whose header overlaps this block's last word. */
bool interior_is_next_chunk(const struct block *block, uintptr_t pointer);

/* How much of a block may hold pointers: more than was asked for, in a program that uses the
 * allocator's rounding. */
size_t interior_extent(const struct block *block);

/* Each thread of jemalloc's caches leaves of its radix tree, in an array of pairs of a key and a
 * leaf. A key is an address that is rounded down, and may fall into any block. One that is a
 * block's start needs more proof, since to mistake a real pointer would invent a leak. */
bool interior_is_leaf_key(uintptr_t place, uintptr_t pointer, bool is_start);
