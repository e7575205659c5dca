/* Anonymous memory that came through mmap, mremap or sbrk. The program's own is counted apart from
 * the heap; the allocator's is kept out of the leak scan's roots.
 *
 * The table is under a lock that gives up rather than hang, and a fork child drops a table that was
 * being changed. Forgetting a mapping makes it a root, which cannot cause a false leak. */
#pragma once

#include "elf/object.h"

enum mapping_owner {
    MAPPED_BY_PROGRAM,
    MAPPED_BY_ALLOCATOR,
    MAPPED_BY_ITS_LIBRARY, /* outside any allocator call: that library may hold other code too */
};

struct mapping {
    struct range range;
    uint32_t site;
    uint32_t owner;
};

void mappings_begin_image(void);

/* Sorted by address. Call with the other threads stopped; it is empty if one was changing it. */
const struct mapping *mappings_all(size_t *count);
