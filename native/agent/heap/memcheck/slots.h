/* The memory that --memcheck moves blocks to. It is mapped in chunks, each cut into equal slots, so
 * any address leads to its slot's record in a few steps. The records are kept apart, where no stray
 * write can reach them.
 *
 *   packed   small slots side by side
 *   paged    slots of whole pages, each with a guard page on both sides
 *   lone     a paged slot that is a whole chunk, and is unmapped after its use
 *
 * Lock-free: safe in a signal handler, after fork and under threads. A stock is one thread state's.
 */
#pragma once

#include "base/sys.h"
#include "heap/blocks.h"

#define SLOT_ALIGNMENT 16
#define LARGEST_PACKED (32u << 10)
#define LARGEST_PAGED (1u << 20)
#define PACKED_CLASSES 41
#define SLOT_CLASSES (PACKED_CLASSES + 29)
#define LONE_CLASS SLOT_CLASSES
#define RECIPROCAL_BITS 44

/* A state of 0 is that of a slot which is unused, or changing. With FREED goes the freeing site. */
enum {
    SLOT_LIVE = 1 << 30,
    SLOT_FREED = 1 << 29,
    SLOT_RELEASED = 1 << 28, /* from the quarantine */
    SLOT_SITE_MASK = (1 << SITE_BITS) - 1
};

struct slot {
    uintptr_t start; /* of its last block */
    size_t size;
    struct slot *next;
    uint32_t site;
    uint32_t state; /* is stored last */
};

/* A chunk begins on a region's boundary, and has a copy of this for each region that it reaches. */
struct chunk {
    struct range range; /* its end is stored last, and is 0 if there is no chunk */
    uintptr_t origin;   /* where slot 0 would begin. That and the last two are never used */
    struct slot *slots;
    uint64_t reciprocal WIDE_ALIGNED;
    size_t stride;
    uint32_t class, count;
    uint32_t used, ticket; /* in the first copy: of its slots, and the last image to change one */
    struct chunk *next;
    uint32_t is_listed;
    struct slot lone;
};

struct stock {
    struct shelf {
        struct slot *first;
        uint32_t count;
    } shelves[SLOT_CLASSES];
};

extern HIDDEN struct chunk **slots_zones;

bool slots_init(void);

/* One with room for `bytes`, whose state is 0, or NULL. */
struct slot *slots_take(struct stock *stock, size_t bytes, bool is_paged);

/* Whether what that gives is all zeros but for its red zones, or the block must be cleared. */
bool slots_is_clean(const struct chunk *chunk, const struct slot *slot);

/* For one that has left the quarantine. `stock` may be NULL if the slot is lone. */
void slots_give_back(struct stock *stock, struct slot *slot);

/* The first chunk's memory that overlaps `range`, or an empty range. */
struct range slots_memory_in(struct range range);

/* The slot at `address`, with its guard, or an empty range. */
struct range slots_around(uintptr_t address, bool *is_live);

/* Goes through the first copies, from NULL to NULL. */
struct chunk *slots_next_chunk(const struct chunk *after);

ALWAYS_INLINE struct chunk *slots_chunk(uintptr_t address) {
    if ((uint64_t)address >> ADDRESS_BITS)
        return NULL;
    struct chunk *zone = PEEK(slots_zones[(uint64_t)address >> ZONE_BITS]);
    struct chunk *chunk = zone ? &zone[(uint32_t)address >> REGION_BITS] : NULL;
    return chunk && address < LOAD(chunk->range.end) ? chunk : NULL;
}

ALWAYS_INLINE struct slot *slots_at(const struct chunk *chunk, uintptr_t address) {
    return &chunk->slots[(address - chunk->origin) * chunk->reciprocal >> RECIPROCAL_BITS];
}

ALWAYS_INLINE bool slots_are_paged(const struct chunk *chunk) {
    return chunk->class >= PACKED_CLASSES;
}

/* Less its guard. */
ALWAYS_INLINE struct range slots_data(const struct chunk *chunk, const struct slot *slot) {
    uintptr_t begin = chunk->origin + (slot - chunk->slots) * chunk->stride;
    return (struct range){begin, begin + chunk->stride - (slots_are_paged(chunk) ? page_size : 0)};
}
