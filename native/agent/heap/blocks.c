#include "blocks.h"

#include "base/arena.h"
#include "footprint.h"
#include "image/watch.h"

#define ZONE_REGIONS (1u << (ZONE_BITS - REGION_BITS))
#define SMALLEST_DENSE_ARRAY (64u << 10)

struct region *block_zones[1u << (ADDRESS_BITS - ZONE_BITS)] SPARSE;
struct region *block_regions;
static uint32_t huge_puts;

static const uint8_t slot_bits[LEVELS] = SLOT_BITS;

ALWAYS_INLINE unsigned small_level(uintptr_t start) {
    return start % 16 == 0 ? 0 : start % 8 == 0 ? 1 : 2;
}

ALWAYS_INLINE unsigned level_for(uintptr_t start, size_t size) {
    if (size <= SMALL_MASK)
        return small_level(start);
    if (size >= REGION_BYTES)
        return HUGE_LEVEL;
    return MIN(SMALL_LEVELS + (31u - __builtin_clz(size) - SMALL_BITS) / 2, HUGE_LEVEL - 1);
}

ALWAYS_INLINE unsigned slot_words(unsigned level) {
    return level < SMALL_LEVELS ? 1 : 2;
}

ALWAYS_INLINE size_t level_bytes(unsigned level) {
    return (REGION_BYTES >> slot_bits[level]) * 4 * slot_words(level);
}

/* If another thread wins the race, the loser's pages were never touched and cost nothing. */
static COLD void *fill(void *place, void *table) {
    void **pointer = place;
    if (table)
        SWAP_IF(*pointer, NULL, table);
    return LOAD(*pointer);
}

/* Whether nearly all the pages of a region's array are in use, by a look at some. */
static bool is_dense(const struct region *region, unsigned level) {
    enum { LOOKS = 16, WORDS_IN_A_LOOK = 256 };
    const uint32_t *slots = region ? PEEK(region->levels[level]) : NULL;
    unsigned empty = 0;
    for (size_t look = 0; slots && look < LOOKS && empty <= LOOKS / 8; look++) {
        const uint32_t *word = slots + look * (level_bytes(level) / sizeof *word / LOOKS);
        const uint32_t *end = word + WORDS_IN_A_LOOK;
        while (word < end && !PEEK(*word))
            word++;
        empty += word == end;
    }
    return slots && empty <= LOOKS / 8;
}

/* A heap grows region by region, so an array beside a dense one is likely to become dense too. */
static COLD void *fill_level(struct region *region, unsigned level) {
    size_t size = level_bytes(level);
    bool will_be_dense = size >= SMALLEST_DENSE_ARRAY && PEEK(heap_mode) != HEAP_SAMPLED &&
                         (is_dense(blocks_region(region->base - 1), level) ||
                          is_dense(blocks_region(region->base + REGION_BYTES), level));
    return fill(&region->levels[level], will_be_dense ? arena_take_dense(size) : arena_take(size));
}

void blocks_begin_image(void) {
    for (struct region *region = block_regions; region; region = region->next)
        if (region->spans)
            region->spans = 0;
}

void blocks_forget(void) {
    for (struct region *region = block_regions; region; region = region->next)
        for (unsigned level = 0; level < LEVELS; level++)
            if (region->levels[level])
                arena_clear(region->levels[level], level_bytes(level));
    blocks_begin_image();
}

/* A scan or a fork may leave a thread in the middle of this for good, so whoever comes next
 * finishes its work. While one region is joining, the head can change only to that region. */
static void list_region(struct region *region) {
    static struct region *joining;
    while (!LOAD(region->listed)) {
        (void)SWAP_IF(joining, NULL, region);
        struct region *next = LOAD(joining), *head = LOAD(block_regions);
        if (!next)
            continue;
        if (!LOAD(next->listed) && head != next) {
            POKE(next->next, head);
            (void)SWAP_IF(block_regions, head, next);
        }
        STORE(next->listed, 1);
        (void)SWAP_IF(joining, next, NULL);
    }
}

struct region *blocks_make_region(uintptr_t address) {
    if ((uint64_t)address >> ADDRESS_BITS)
        return NULL;
    struct region **zone = &block_zones[(uint64_t)address >> ZONE_BITS];
    if (!LOAD(*zone))
        fill(zone, arena_take(ZONE_REGIONS * sizeof(struct region)));
    return blocks_region(address);
}

static COLD struct region *open_span(uintptr_t start) {
    struct region *region = blocks_make_region(start);
    if (!region)
        return NULL;
    footprint_add((struct range){start, start + 1});
    POKE(region->base, ALIGN_DOWN(start, REGION_BYTES));
    list_region(region);
    __atomic_fetch_or(&region->spans, blocks_span_bit(start), __ATOMIC_SEQ_CST);
    return region;
}

ALWAYS_INLINE bool read_any(const struct region *region, unsigned level, uint32_t *slots,
                            uint32_t index, bool is_freed, struct block *block) {
    uint32_t *slot = &slots[index * slot_words(level)], tag = LOAD(slot[0]);
    if (is_freed ? tag <= FREED : !blocks_is_live(tag))
        return false;
    unsigned bits = slot_bits[level];
    uint32_t extent = level < SMALL_LEVELS ? 0 : PEEK(slot[1]) & ~DOUBTED;
    block->tag = slot;
    block->start = region->base + (index << bits) + extent % (1u << bits);
    block->size =
        level == HUGE_LEVEL ? region->huge_size : extent >> bits << SMALL_BITS | (tag & SMALL_MASK);
    return true;
}

ALWAYS_INLINE bool read_slot(const struct region *region, unsigned level, uint32_t *slots,
                             uint32_t index, struct block *block) {
    return read_any(region, level, slots, index, false, block);
}

bool blocks_put(uintptr_t start, size_t size, uint32_t site, struct taken *stale) {
    struct region *region = blocks_region(start);
    bool fresh = !region || !(PEEK(region->spans) & blocks_span_bit(start));
    stale->site = 0;
    if (unlikely(fresh) && !(region = open_span(start)))
        return false;
    if (unlikely((start ^ (start + size)) >> SPAN_BITS))
        footprint_add((struct range){start, start + size});
    unsigned level = level_for(start, size), bits = slot_bits[level];
    uint32_t *slots = PEEK(region->levels[level]), index = start % REGION_BYTES >> bits;
    if (unlikely(!slots) && !(slots = fill_level(region, level)))
        return false;

    uint32_t *slot = &slots[index * slot_words(level)];
    struct block old;
    if (unlikely(fresh)) /* a write first: a read would fault the page in, and the write again */
        SWAP_IF(*slot, 0, 0);
    if (unlikely(read_slot(region, level, slots, index, &old)))
        *stale = (struct taken){old.size, blocks_site(&old)};
    if (level == HUGE_LEVEL)
        region->huge_size = size;
    if (level >= SMALL_LEVELS)
        POKE(slot[1],
             (level == HUGE_LEVEL ? 0 : size >> SMALL_BITS << bits) | start % (1u << bits));
    STORE(slot[0], site << SITE_SHIFT | (size & SMALL_MASK));
    if (level == HUGE_LEVEL)
        FETCH_ADD(huge_puts, 1);
    return true;
}

ALWAYS_INLINE bool starts_in(const struct region *region, unsigned level, uintptr_t start,
                             struct block *block) {
    uint32_t *slots = PEEK(region->levels[level]);
    return slots &&
           read_slot(region, level, slots, start % REGION_BYTES >> slot_bits[level], block) &&
           (block->start ^ start) % REGION_BYTES == 0;
}

ALWAYS_INLINE bool find_start(const struct region *region, uintptr_t start, struct block *block) {
    if (starts_in(region, small_level(start), start, block))
        return true;
#pragma GCC unroll 8
    for (unsigned level = SMALL_LEVELS; level < LEVELS; level++)
        if (starts_in(region, level, start, block))
            return true;
    return false;
}

struct taken blocks_take(uintptr_t start) {
    struct region *region = blocks_region(start);
    struct block block;
    if (!region || !find_start(region, start, &block))
        return (struct taken){0, 0};
    uint32_t tag = *block.tag;
    POKE(*block.tag, tag | FREED);
    return (struct taken){block.size, (tag & ~FREED) >> SITE_SHIFT};
}

static uint32_t *small_slot(uintptr_t start) {
    const struct region *region = blocks_region(start);
    unsigned level = small_level(start);
    uint32_t *slots = region ? PEEK(region->levels[level]) : NULL;
    return slots ? &slots[start % REGION_BYTES >> slot_bits[level]] : NULL;
}

bool blocks_put_unrecorded(uintptr_t start) {
    const uint32_t *slot = small_slot(start);
    struct taken stale;
    return (slot && blocks_is_live(PEEK(*slot))) ||
           blocks_put(start, 0, FREED >> SITE_SHIFT, &stale);
}

void blocks_drop_unrecorded(uintptr_t start) {
    if (blocks_is_unrecorded(start))
        POKE(*small_slot(start), 0);
}

bool blocks_is_unrecorded(uintptr_t start) {
    const uint32_t *slot = small_slot(start);
    return slot && PEEK(*slot) == FREED;
}

static void visit_if_around(const struct region *region, unsigned level, uintptr_t place,
                            uintptr_t address, block_visitor *visit, void *context) {
    uint32_t *slots = region ? PEEK(region->levels[level]) : NULL;
    struct block block;
    if (slots &&
        read_any(region, level, slots, place % REGION_BYTES >> slot_bits[level], true, &block) &&
        address - block.start < MAX(block.size, 1))
        visit(&block, context);
}

void blocks_each_freed(uintptr_t address, bool at_start, block_visitor *visit, void *context) {
    for (unsigned level = 0; level < (at_start ? LEVELS : HUGE_LEVEL); level++) {
        size_t reach =
            at_start ? 0 : 1u << (level < SMALL_LEVELS ? SMALL_BITS : slot_bits[level + 1]);
        for (size_t back = 0; back <= reach; back += 1u << slot_bits[level])
            visit_if_around(blocks_region(address - back), level, address - back, address, visit,
                            context);
    }
    for (const struct region *region = at_start ? NULL : LOAD(block_regions); region;
         region = region->next)
        visit_if_around(region, HUGE_LEVEL, 0, address, visit, context);
}

bool blocks_starting_at(uintptr_t start, struct block *block) {
    const struct region *region = blocks_region(start);
    return region && find_start(region, start, block);
}

/* Looks back from `address`, as far as the level's largest block reaches. That may be in the region
 * before. Blocks do not overlap, so the first that starts at or before the address decides. */
ALWAYS_INLINE bool find_in_level(const struct region *region, uintptr_t address, unsigned level,
                                 struct block *block) {
    unsigned bits = slot_bits[level];
    int32_t index = address % REGION_BYTES >> bits;
    int32_t lowest =
        index - (1 << ((level < SMALL_LEVELS ? SMALL_BITS : slot_bits[level + 1]) - bits));
    for (;;) {
        uint32_t *slots = region ? region->levels[level] : NULL;
        for (; slots && index >= MAX(lowest, 0); index--)
            if (read_slot(region, level, slots, index, block) && block->start <= address)
                return address - block->start < MAX(block->size, 1);
        if (likely(lowest >= 0))
            return false;
        region = blocks_region(address - REGION_BYTES);
        index = (REGION_BYTES >> bits) - 1;
        lowest += index + 1;
    }
}

/* The levels of large blocks come first: their arrays are small enough to be in the cache, and
 * interior pointers mostly lead into arrays and pools. Then comes the one that has been prefetched.
 */
bool blocks_find(uintptr_t address, struct block *block) {
    const struct region *region = blocks_region(address);
    if (region && address % 16 == 0 && starts_in(region, 0, address, block))
        return true;
    static const uint8_t order[HUGE_LEVEL] = {8, 7, 6, 5, 0, 4, 3, 2, 1};
#pragma GCC unroll 16
    for (size_t i = 0; i < COUNT_OF(order); i++)
        if (find_in_level(region, address, order[i], block))
            return true;
    return region && starts_in(region, HUGE_LEVEL, address, block);
}

bool blocks_huge(const struct region *region, struct block *block) {
    uint32_t *slots = region->levels[HUGE_LEVEL];
    return slots && read_slot(region, HUGE_LEVEL, slots, 0, block);
}

bool blocks_find_around(uintptr_t address, struct block *block) {
    if (blocks_find(address, block))
        return true;
    struct region *home = blocks_region(address);
    uint32_t puts = LOAD(huge_puts);
    bool is_reached = false;
    if (home && PEEK(home->outside_huge) == puts)
        return false;
    for (const struct region *region = LOAD(block_regions); region; region = region->next) {
        if (!blocks_huge(region, block))
            continue;
        if (address - block->start < block->size)
            return true;
        is_reached |= block->start <= (address | (REGION_BYTES - 1)) &&
                      block->start + block->size > ALIGN_DOWN(address, REGION_BYTES);
    }
    if (home && !is_reached)
        POKE(home->outside_huge, puts);
    return false;
}

static bool each_in_span(const struct region *region, uint32_t offset, struct range range,
                         block_visitor *visit, void *context) {
    range.begin = MAX(range.begin, region->base + offset);
    range.end = MIN(range.end, blocks_span(region->base + offset).end);
    for (unsigned level = 0; level < LEVELS && range.begin < range.end; level++) {
        uint32_t *slots = PEEK(region->levels[level]);
        uint32_t last = (range.end - 1) % REGION_BYTES >> slot_bits[level];
        struct block block;
        for (uint32_t index = range.begin % REGION_BYTES >> slot_bits[level];
             slots && index <= last; index++)
            if (read_slot(region, level, slots, index, &block) && range_has(range, block.start) &&
                !visit(&block, context))
                return false;
    }
    return true;
}

bool blocks_each(struct range range, block_visitor *visit, void *context) {
    enum { SPAN = 1 << SPAN_BITS };
    if (range.end - range.begin <= REGION_BYTES) { /* quicker than the list of all regions */
        for (uintptr_t at = ALIGN_DOWN(range.begin, SPAN); at < range.end;
             at = blocks_span(at).end) {
            const struct region *region = blocks_region(at);
            if (region && PEEK(region->spans) & blocks_span_bit(at) &&
                !each_in_span(region, at % REGION_BYTES, range, visit, context))
                return false;
        }
        return true;
    }
    for (const struct region *region = LOAD(block_regions); region; region = region->next) {
        if (region->base >= range.end || region->base + (REGION_BYTES - 1) < range.begin)
            continue;
        for (uint64_t spans = PEEK(region->spans); spans; spans &= spans - 1)
            if (!each_in_span(region, __builtin_ctzll(spans) << SPAN_BITS, range, visit, context))
                return false;
    }
    return true;
}
