#include "marker.h"

#include "base/arena.h"
#include "heap/allocator.h"
#include "heap/mappings.h"
#include "heap/sites.h"
#include "heap/watch.h"
#include "interior.h"
#include "memory.h"
#include "musl_heap.h"

#define WORD sizeof(uintptr_t)
/* The time limit: a base, and an allowance several times what blocks and bytes usually take. */
#define BASE_NS (5 * SECOND_NS)
#define BLOCK_NS 1000
#define BYTE_NS 2
#define PIECES_BETWEEN_CLOCKS 4096
#define LEADERS_AHEAD 16
#define WORDS_AHEAD 4

ALWAYS_INLINE uint32_t site_of(const struct block *block) {
    return *block->tag >> SITE_SHIFT;
}

ALWAYS_INLINE enum verdict mark_of(const struct block *block) {
    return (*block->tag & MARK_MASK) >> MARK_SHIFT;
}

ALWAYS_INLINE void set_mark(const struct block *block, enum verdict mark) {
    *block->tag = (*block->tag & ~MARK_MASK) | mark << MARK_SHIFT;
}

static bool is_sorted(const uintptr_t *items, size_t count) {
    while (count > 1 && items[count - 2] <= items[count - 1])
        count--;
    return count <= 1;
}

static void sort(uintptr_t *items, size_t count) { /* heapsort: no memory and no recursion */
    if (is_sorted(items, count))
        return;
    for (size_t start = count / 2, end = count; end > 1;) {
        uintptr_t item = start ? items[--start] : items[--end];
        if (end < count)
            items[end] = items[0];
        size_t at = start;
        for (size_t child; (child = 2 * at + 1) < end; at = child) {
            child += child + 1 < end && items[child + 1] > items[child];
            if (items[child] <= item)
                break;
            items[at] = items[child];
        }
        items[at] = item;
    }
}

static bool measure(const struct block *block, void *context) {
    struct marker *marker = context;
    if (image_owns(site_of(block))) {
        marker->block_count++;
        marker->deadline += BLOCK_NS + BYTE_NS * block->size;
        marker->bounds.begin = MIN(marker->bounds.begin, block->start);
        marker->bounds.end = MAX(marker->bounds.end, block->start + block->size + 1);
    }
    return true;
}

bool marker_init(struct marker *marker) {
    *marker = (struct marker){.bounds = {UINTPTR_MAX, 0}, .marking = VERDICT_REACHABLE};
    marker->deadline = sys_now_ns() + BASE_NS;
    blocks_each(EVERYWHERE, measure, marker);
    size_t blocks = marker->unreached = marker->block_count, sites = next_site - first_site,
           huge = 0, regions = 0;
    struct block block;
    for (const struct region *region = block_regions; region; region = region->next, regions++)
        huge += blocks_huge(region, &block);

    /* Room for the worst case; only the pages that are used cost anything. */
    size_t tallies = MIN(blocks, sites), work = MAX(blocks, regions);
    size_t batch = batch_words(blocks);
    size_t size = ALIGN_UP(work * sizeof(struct range) + (batch + blocks + huge) * WORD +
                               tallies * sizeof(struct site_verdicts) + sites * 4 + 1,
                           page_size);
    if (!(marker->tallies = arena_map(size)))
        return false;
    marker->memory = (struct range){(uintptr_t)marker->tallies, (uintptr_t)marker->tallies + size};
    marker->work = (struct range *)(marker->tallies + tallies);
    marker->batch = batch_in((uintptr_t *)(marker->work + work), batch);
    marker->addresses = marker->batch.pointers + batch;
    marker->huge = marker->addresses + blocks;
    marker->tally_of_site = (uint32_t *)(marker->huge + huge);
    for (const struct region *region = block_regions; region; region = region->next)
        if (blocks_huge(region, &block))
            marker->huge[marker->huge_count++] = block.start;
    sort(marker->huge, marker->huge_count);
    return true;
}

void marker_deinit(struct marker *marker) {
    SYS(munmap, marker->memory.begin, marker->memory.end - marker->memory.begin);
}

static bool find_in_huge(const struct marker *marker, uintptr_t address, struct block *block) {
    const uintptr_t *huge = marker->huge;
    size_t count = marker->huge_count;
    if (!count || address < *huge)
        return false;
    for (size_t half; (half = count / 2); count -= half)
        huge += huge[half] <= address ? half : 0;
    return blocks_huge(blocks_region(*huge), block) && address - block->start < block->size;
}

static bool find_any(const struct marker *marker, uintptr_t address, struct block *block) {
    return blocks_find(address, block) || find_in_huge(marker, address, block);
}

ALWAYS_INLINE bool has_own_blocks(uintptr_t address) {
    const struct region *region = blocks_region(address);
    return region && region->spans;
}

ALWAYS_INLINE bool find_own(const struct marker *marker, uintptr_t address, struct block *block) {
    bool near = has_own_blocks(address) || has_own_blocks(address - REGION_BYTES);
    return ((near && blocks_find(address, block)) || find_in_huge(marker, address, block)) &&
           image_owns(site_of(block));
}

static struct site_verdicts *tally_for(struct marker *marker, uint32_t site) {
    uint32_t *index = &marker->tally_of_site[site - first_site];
    if (!*index) {
        marker->tallies[marker->tally_count].site = site;
        *index = ++marker->tally_count;
    }
    return &marker->tallies[*index - 1];
}

static void note_holder(struct marker *marker, uint32_t site, uint32_t holder) {
    uint32_t *holders = tally_for(marker, site)->holders;
    size_t i = 0;
    while (i < HOLDERS && holders[i] && holders[i] != holder)
        i++;
    holders[MIN(i, HOLDERS - 1)] = i < HOLDERS ? holder : HOLDERS_TOO_MANY;
}

ALWAYS_INLINE void push(struct marker *marker, const struct block *block) {
    size_t size = unlikely(allocator.uses_slack) ? interior_extent(block) : block->size;
    if (size >= WORD)
        marker->work[marker->work_count++] = (struct range){block->start, block->start + size};
}

static bool find_with_slack(const struct marker *marker, uintptr_t address, struct block *block) {
    if (find_any(marker, address, block))
        return true;
    /* Where blocks are unknown, what looks like slack may be one of those. */
    for (size_t back = WORD; allocator.uses_slack && !channel_blind && back <= REGION_BYTES;
         back *= 2)
        if (find_any(marker, address - back, block))
            return address - block->start < interior_extent(block);
    return false;
}

/* Asked only of words that would change a mark, so that roots can be read straight through. */
static bool root_word_counts(const struct marker *marker, uintptr_t place, uintptr_t pointer,
                             const struct block *target) {
    struct block source;
    if (find_with_slack(marker, place, &source))
        return !image_owns(site_of(&source));
    if (LIBC_IS_MUSL && musl_heap_is_unused(place))
        return false;
    if (marker->root == ROOT_PROGRAM)
        return true;
    if (pointer != target->start && interior_is_next_chunk(target, pointer))
        return false;
    return marker->root == ROOT_LIBC || channel_blind ||
           (marker->root == ROOT_ALLOCATOR_DATA && site_is_from_allocator(site_of(target)));
}

/* `place` is where in a root the pointer was found, or 0. */
static void follow(struct marker *marker, uintptr_t pointer, uintptr_t place) {
    struct block block;
    if (!find_own(marker, pointer, &block) || mark_of(&block) == VERDICT_REACHABLE)
        return;
    if (marker->marking == VERDICT_REACHABLE) {
        if (place && !root_word_counts(marker, place, pointer, &block))
            return;
        if (pointer != block.start && !interior_is_deliberate(&block, pointer)) {
            set_mark(&block, VERDICT_POSSIBLE); /* scanned later, if nothing better turns up */
            return;
        }
        marker->unreached--;
    } else if (mark_of(&block) != VERDICT_LOST || block.tag == marker->leader.tag) {
        return;
    } else if (marker->marking == VERDICT_INDIRECT) {
        note_holder(marker, site_of(&block), site_of(&marker->leader));
    }
    set_mark(&block, marker->marking);
    /* A lost block at a lower address has had its turn as the leader. */
    if (marker->marking != VERDICT_INDIRECT || block.start > marker->leader.start)
        push(marker, &block);
}

static void follow_batch(struct marker *marker) {
    size_t count = marker->batch.count;
    const uintptr_t *pointers = batch_take(&marker->batch);
    for (size_t i = 0; i < count; i++) {
        if (i + BATCH_AHEAD < count)
            batch_prefetch_slot(pointers[i + BATCH_AHEAD]);
        follow(marker, pointers[i], 0);
    }
}

ALWAYS_INLINE void follow_soon(struct marker *marker, uintptr_t pointer) {
    if (unlikely(!batch_add(&marker->batch, pointer)))
        follow_batch(marker);
}

ALWAYS_INLINE bool scan_words(struct marker *marker, struct range piece, bool is_root) {
    struct range bounds = marker->bounds;
    for (uintptr_t at = ALIGN_UP(piece.begin, WORD); at + WORD <= piece.end; at += WORD) {
        uintptr_t pointer = arch_data_address(*(const uintptr_t *)at);
        if (range_has(bounds, pointer))
            is_root ? follow(marker, pointer, at) : follow_soon(marker, pointer);
    }
    if (unlikely(++marker->pieces % PIECES_BETWEEN_CLOCKS == 0))
        marker->out_of_time = sys_now_ns() > marker->deadline;
    return marker->unreached && !marker->out_of_time;
}

static bool scan_block_piece(struct range piece, void *marker) {
    return scan_words(marker, piece, false);
}

static bool drain(struct marker *marker) {
    struct range coming[16]; /* blocks on their way into the cache */
    uint32_t asked = 0, scanned = 0;
    bool more = marker->unreached && !marker->out_of_time;
    while (more) {
        while (marker->work_count && asked - scanned < COUNT_OF(coming)) {
            struct range block = marker->work[--marker->work_count];
            __builtin_prefetch((const void *)block.begin);
            coming[asked++ % COUNT_OF(coming)] = block;
        }
        if (asked == scanned) {
            if (!marker->batch.count)
                break;
            follow_batch(marker);
            continue;
        }
        struct range block = coming[scanned++ % COUNT_OF(coming)];
        if (unlikely((block.begin ^ (block.end - 1)) >= page_size))
            more = memory_each_piece(block, PAGES_IN_USE, scan_block_piece, marker);
        else if (memory_touch(block.begin))
            more = scan_words(marker, block, false);
    }
    return more && marker->unreached;
}

static bool scan_root_piece(struct range piece, void *marker) {
    return scan_words(marker, piece, true) && drain(marker);
}

void marker_scan_word(struct marker *marker, uintptr_t value) {
    follow(marker, arch_data_address(value), 0);
    drain(marker);
}

bool marker_scan_root(struct marker *marker, struct range range, enum root_kind kind, bool shared) {
    marker->root = kind;
    struct block block;
    while (range.begin < range.end) { /* large blocks have mappings of their own: step over them */
        const uintptr_t *next = marker->huge, *none = next + marker->huge_count;
        while (next < none &&
               !(range_has(range, *next) && blocks_huge(blocks_region(*next), &block) &&
                 image_owns(site_of(&block))))
            next++;
        struct range part = {range.begin, next < none ? *next : range.end};
        if (!memory_each_piece(part, shared ? PAGES_SHARED : PAGES_WRITTEN, scan_root_piece,
                               marker))
            return false;
        range.begin = next < none ? block.start + block.size : range.end;
    }
    return true;
}

static bool list_marked(const struct block *block, void *context) {
    struct marker *marker = context;
    enum verdict wanted = marker->marking == VERDICT_POSSIBLE ? VERDICT_POSSIBLE : VERDICT_LOST;
    if (mark_of(block) == wanted && image_owns(site_of(block)))
        marker->addresses[marker->address_count++] = block->start;
    return true;
}

/* A span at a time, since one size's blocks come in order, and a span's fit in the cache. */
static void list_in_order(struct marker *marker) {
    uintptr_t *bases = (uintptr_t *)marker->work; /* which is idle */
    size_t count = marker->address_count = 0;
    for (const struct region *region = block_regions; region; region = region->next)
        if (region->spans)
            bases[count++] = region->base;
    sort(bases, count);
    for (size_t i = 0; i < count; i++) {
        for (uintptr_t offset = 0; offset < REGION_BYTES; offset += 1u << SPAN_BITS) {
            size_t first = marker->address_count;
            uintptr_t begin = bases[i] + offset;
            blocks_each((struct range){begin, begin + (1u << SPAN_BITS)}, list_marked, marker);
            sort(marker->addresses + first, marker->address_count - first);
        }
    }
}

/* It may read past a small block's end, but not past its page. */
static void prefetch_targets(const struct marker *marker, uintptr_t start) {
    const uintptr_t *words = (const uintptr_t *)ALIGN_DOWN(start, WORD);
    if (start % page_size > page_size - WORDS_AHEAD * WORD || !memory_touch(start))
        return;
    for (size_t i = 0; i < WORDS_AHEAD; i++)
        if (range_has(marker->bounds, words[i]))
            batch_prefetch_slot(words[i]);
}

static void spread(struct marker *marker, enum verdict marking) {
    marker->marking = marking;
    list_in_order(marker);
    for (size_t i = 0; i < marker->address_count && !marker->out_of_time; i++) {
        if (i + LEADERS_AHEAD < marker->address_count)
            prefetch_targets(marker, marker->addresses[i + LEADERS_AHEAD]);
        if (blocks_find(marker->addresses[i], &marker->leader) &&
            mark_of(&marker->leader) != VERDICT_INDIRECT) {
            push(marker, &marker->leader);
            drain(marker);
        }
    }
}

static bool mappings_hold(uintptr_t address) {
    size_t count;
    const struct mapping *mapping = mappings_all(&count);
    for (size_t half; (half = count / 2); count -= half)
        mapping += mapping[half].range.begin <= address ? half : 0;
    return count && range_has(mapping->range, address) && mapping->owner <= MAPPED_AS_POOL;
}

/* A chunk from before an attach is unknown, so it may have been freed with all its blocks. */
static bool doubt_pool_block(const struct block *block, void *unused) {
    (void)unused;
    if (mark_of(block) == VERDICT_LOST && image_owns(site_of(block)) &&
        site_is_of_pool(site_of(block)) && !mappings_hold(block->start) && !object_at(block->start))
        set_mark(block, VERDICT_POSSIBLE);
    return true;
}

void marker_judge_the_rest(struct marker *marker) {
    if (marker->unreached && !marker->out_of_time) {
        if (channel_blind && heap_mode == HEAP_HAS_POOLS)
            blocks_each(EVERYWHERE, doubt_pool_block, NULL);
        spread(marker, VERDICT_POSSIBLE);
        spread(marker, VERDICT_INDIRECT);
    }
}

static bool count_and_clear(const struct block *block, void *marker) {
    if (image_owns(site_of(block))) {
        struct site_verdicts *tally = tally_for(marker, site_of(block));
        enum verdict verdict = mark_of(block);
        if (verdict != VERDICT_REACHABLE && site_sets_up_allocator(site_of(block)))
            verdict = VERDICT_REACHABLE;
        tally->bytes[verdict] += block->size;
        tally->blocks[verdict]++;
        set_mark(block, VERDICT_LOST);
    }
    return true;
}

void marker_tally(struct marker *marker) {
    blocks_each(EVERYWHERE, count_and_clear, marker);
}
