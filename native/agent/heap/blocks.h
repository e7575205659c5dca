/* The table of live blocks.
 *
 * It is indexed by address, not hashed. Two blocks of at least N bytes cannot start in the same N
 * bytes, so each range of sizes has an array with one slot for each N bytes of address space. A
 * slot is written only by whoever owns its block, so there is no lock, no atomic update and no
 * resizing, and the table is whole at every instant: in a signal handler, after fork, and when a
 * scan stops the threads. Neighbouring blocks have neighbouring slots, so it is as local as the
 * heap itself. */
#pragma once

#include "block_table.h"
#include "elf/object.h"
#include "segment.h"

#define ADDRESS_BITS (sizeof(long) == 8 ? WIDE_ADDRESS_BITS : 32)

struct region {
    uint64_t spans;     /* a bit for each part in which this image has put a block */
    uint64_t footprint; /* the same for footprint.h */
    uint32_t *levels[LEVELS];
    size_t huge_size;
    uintptr_t base;
    struct region *next;
    uint32_t listed;
    uint32_t outside_huge; /* when no huge block reached into it, as a count of those */
} __attribute__((aligned(64)));

LAID_OUT(region, levels, REGION_LEVELS_OFFSET);
LAID_OUT(region, huge_size, REGION_LEVELS_OFFSET + LEVELS * sizeof(long));
_Static_assert(sizeof(struct region) == REGION_RECORD_BYTES, "the collector reads it");

struct block {
    uintptr_t start;
    size_t size;
    uint32_t *tag;
};

/* What is left of a block that was taken out; `site` is 0 if there was none. */
struct taken {
    size_t size;
    uint32_t site;
};

extern HIDDEN struct region *block_zones[1u << (ADDRESS_BITS - ZONE_BITS)];
extern struct region *block_regions;

/* Call in a fork child, so that blocks_each passes over what it only inherited. */
void blocks_begin_image(void);

/* Call with the other threads stopped. */
void blocks_forget(void);

/* Returns false if there is no room. A block that was in the way was freed unseen; it is handed
 * back in `stale`. */
bool blocks_put(uintptr_t start, size_t size, uint32_t site, struct taken *stale);
struct taken blocks_take(uintptr_t start);

/* Finds the block that starts at `address`, or else one under 1 MiB that contains it. */
bool blocks_find(uintptr_t address, struct block *block);

bool blocks_starting_at(uintptr_t start, struct block *block);

/* Finds the block of any size that contains `address`. */
bool blocks_find_around(uintptr_t address, struct block *block);

/* Visits the blocks in the spans that this image has used, until `visit` returns false. */
typedef bool block_visitor(const struct block *block, void *context);
bool blocks_each(struct range range, block_visitor *visit, void *context);

/* Visits the tombstones whose blocks contained `address`; with `at_start`, only those of its own
 * region. They may overlap, and any may be older than a live block there. */
void blocks_each_freed(uintptr_t address, bool at_start, block_visitor *visit, void *context);

/* The second takes back the first, for a block that has been recorded after all. */
bool blocks_put_unrecorded(uintptr_t start);
void blocks_drop_unrecorded(uintptr_t start);
bool blocks_is_unrecorded(uintptr_t start);

bool blocks_huge(const struct region *region, struct block *block);

/* As blocks_region, but NULL only if there is no room for it. */
struct region *blocks_make_region(uintptr_t address);

ALWAYS_INLINE bool blocks_is_live(uint32_t tag) {
    return (int32_t)tag > 0;
}

/* Good also for a block that another thread is freeing. */
ALWAYS_INLINE uint32_t blocks_site(const struct block *block) {
    return (PEEK(*block->tag) & ~FREED) >> SITE_SHIFT;
}

/* Marks a large block as one that may hold stale pointers, for as long as it lives. */
ALWAYS_INLINE void blocks_doubt(const struct block *block) {
    POKE(block->tag[1], block->tag[1] | DOUBTED);
}

ALWAYS_INLINE bool blocks_is_doubted(const struct block *block) {
    return block->size > SMALL_MASK && unlikely(block->tag[1] & DOUBTED);
}

ALWAYS_INLINE struct region *blocks_region(uintptr_t address) {
    uint64_t index = (uint64_t)address >> ZONE_BITS;
    if (unlikely(index >= COUNT_OF(block_zones)))
        return NULL;
    struct region *zone = PEEK(block_zones[index]);
    return likely(zone) ? &zone[(uint32_t)address >> REGION_BITS] : NULL;
}

ALWAYS_INLINE uint64_t blocks_span_bit(uintptr_t address) {
    return 1ull << (address >> SPAN_BITS) % 64;
}

/* With 32 bits, the main stack may be in the very last, whose end would wrap round. */
ALWAYS_INLINE struct range blocks_span(uintptr_t begin) {
    return (struct range){begin, begin + MIN((uintptr_t)1 << SPAN_BITS, UINTPTR_MAX - begin)};
}

/* The slot of a small, 16-byte aligned block, or NULL. */
ALWAYS_INLINE uint32_t *blocks_common_slot(const struct region *region, uintptr_t start) {
    uint32_t *level = PEEK(region->levels[0]);
    return likely(level && start % 16 == 0) ? &level[start % REGION_BYTES / 16] : NULL;
}

/* Asks for the slot that a small block around `address` most likely has. */
ALWAYS_INLINE void blocks_prefetch(uintptr_t address) {
    const struct region *region = blocks_region(address);
    uintptr_t level = likely(region) ? (uintptr_t)PEEK(region->levels[0]) : 0;
    if (likely(level))
        __builtin_prefetch((const uint32_t *)level + address % REGION_BYTES / 16);
}

/* These two do the commonest case inline, and decline the rest. Looking for a stale block means
 * waiting for a slot that is seldom in the cache, so it is done only if `wary`. */
ALWAYS_INLINE bool blocks_put_common(uintptr_t start, size_t size, uint32_t site, bool wary) {
    struct region *region = blocks_region(start);
    uint32_t *slot;
    if (unlikely(size > SMALL_MASK || !region || !(PEEK(region->spans) & blocks_span_bit(start)) ||
                 !(slot = blocks_common_slot(region, start)) || (wary && blocks_is_live(*slot))))
        return false;
    POKE(*slot, site << SITE_SHIFT | size);
    return true;
}

/* Returns its tag, or 0. */
ALWAYS_INLINE uint32_t blocks_take_common(uintptr_t start) {
    struct region *region = blocks_region(start);
    uint32_t *slot = likely(region) ? blocks_common_slot(region, start) : NULL;
    uint32_t tag = likely(slot) ? *slot : 0;
    if (unlikely(!blocks_is_live(tag)))
        return 0;
    POKE(*slot, tag | FREED);
    return tag;
}

ALWAYS_INLINE struct taken blocks_taken_common(uint32_t tag) {
    return (struct taken){tag & SMALL_MASK, tag >> SITE_SHIFT};
}
