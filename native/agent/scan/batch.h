/* Pointers that wait to be followed. In a large heap nearly every lookup misses the cache and the
 * TLB. Taken in batches, by region, the misses overlap and neighbours share them. */
#pragma once

#include "heap/blocks.h"

#define BATCH_AHEAD 8

struct batch {
    uintptr_t *pointers; /* twice the capacity: the second half is for putting them in order */
    size_t count, capacity;
};

/* Small enough for the cache, until the heap is too large for the TLB. */
static inline size_t batch_words(size_t blocks) {
    return 2 * (blocks < 1u << 18 ? 64 : blocks / 8);
}

static inline struct batch batch_in(uintptr_t *memory, size_t words) {
    return (struct batch){memory, 0, words / 2};
}

/* The arrays of the larger blocks are small enough to stay in the cache. */
ALWAYS_INLINE void batch_prefetch_slots(uintptr_t pointer) {
    static const uint8_t slot_bits[LEVELS] = SLOT_BITS;
    const struct region *region = blocks_region(pointer);
    const uint32_t *medium = region ? region->levels[SMALL_LEVELS] : NULL;
    blocks_prefetch(pointer);
    if (medium)
        __builtin_prefetch(medium + 2 * (pointer % REGION_BYTES >> slot_bits[SMALL_LEVELS]));
}

/* Returns whether there is room for another. */
ALWAYS_INLINE bool batch_add(struct batch *batch, uintptr_t pointer) {
    if (batch->count < BATCH_AHEAD)
        blocks_prefetch(pointer);
    batch->pointers[batch->count++] = pointer;
    return batch->count < batch->capacity;
}

const uintptr_t *batch_group(const struct batch *batch);

/* Empties the batch. What it returns is good until the next is added. */
ALWAYS_INLINE const uintptr_t *batch_take(struct batch *batch) {
    const uintptr_t *pointers = batch->count < 4096 ? batch->pointers : batch_group(batch);
    batch->count = 0;
    return pointers;
}
