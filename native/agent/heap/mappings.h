/* Anonymous memory that came through mmap, mremap or sbrk. The program's own is counted apart from
 * the heap; the allocator's is kept out of the leak scan's roots.
 *
 * The table is under a lock that is held only with signals blocked, and gives up rather than hang.
 * A fork child drops a table that was being changed. Forgetting a mapping makes it a root, which
 * cannot cause a false leak. */
#pragma once

#include "walk.h"

enum mapping_owner {
    MAPPED_BY_PROGRAM,
    MAPPED_AS_POOL, /* a block that FORKTAIL_ALLOC has carved up */
    MAPPED_BY_ALLOCATOR,
    MAPPED_BY_ITS_LIBRARY, /* outside any allocator call: that library may hold other code too */
};

struct mapping {
    struct range range;
    uint32_t site;
    uint32_t owner;
};

void mappings_begin_image(void);

/* Call with the other threads stopped. */
void mappings_forget(void);

void mappings_add_chunk(struct range chunk, struct caller caller);

/* Takes out the chunk that begins at `start`, if there is one, and frees the blocks in it. */
void mappings_release_chunk(uintptr_t start);

/* Sorted by address. Call with the other threads stopped; it is empty if one was changing it. */
const struct mapping *mappings_all(size_t *count);
