#include "marker.h"

#include "base/arena.h"
#include "base/sort.h"
#include "heap/allocator.h"
#include "heap/sites.h"
#include "image/watch.h"
#include "interior.h"
#include "musl_heap.h"
#include "python_objects.h"
#include "tally.h"
#include "world/memory.h"

#define WORD sizeof(uintptr_t)
/* The time limit: a base, and an allowance several times what blocks and bytes usually take. */
#define BASE_NS (5 * SECOND_NS)
#define BLOCK_NS 1000
#define BYTE_NS 2
/* With no more pointers than this in hand, their misses hardly overlap. */
#define FEW_POINTERS 4

static bool measure(const struct block *block, void *context) {
    struct marker *marker = context;
    if (image_owns(site_of(block))) {
        marker->block_count++;
        marker->ignored_capacity += mark_of(block) != VERDICT_LOST;
        marker->byte_count += block->size;
        marker->bounds.begin = MIN(marker->bounds.begin, block->start);
        marker->bounds.end = MAX(marker->bounds.end, block->start + block->size + 1);
    }
    return true;
}

bool marker_init(struct marker *marker) {
    *marker = (struct marker){.bounds = {UINTPTR_MAX, 0}, .marking = VERDICT_REACHABLE};
    marker->deadline = sys_now_ns() + BASE_NS;
    marker->interpreter = python_objects_interpreter();
    blocks_each(EVERYWHERE, measure, marker);
    marker->deadline += BLOCK_NS * (uint64_t)marker->block_count + BYTE_NS * marker->byte_count;
    size_t blocks = marker->unreached = marker->block_count, sites = next_site - first_site,
           huge = 0, regions = 0;
    struct block block;
    for (const struct region *region = block_regions; region; region = region->next, regions++)
        huge += blocks_huge(region, &block);

    /* Room for the worst case; only the pages that are used cost anything. */
    size_t tallies = MIN(blocks, sites), work = MAX(blocks, regions);
    size_t batch = batch_words(blocks), lists = lists_words(blocks);
    size_t size = ALIGN_UP(work * sizeof(struct range) +
                               (batch + lists + blocks + huge + marker->ignored_capacity) * WORD +
                               tallies * sizeof(struct site_verdicts) + sites * 4 + 1,
                           page_size);
    if (!(marker->tallies = arena_map(size)))
        return false;
    marker->memory = (struct range){(uintptr_t)marker->tallies, (uintptr_t)marker->tallies + size};
    marker->work = (struct range *)(marker->tallies + tallies);
    marker->batch = batch_in((uintptr_t *)(marker->work + work), batch);
    lists_init(&marker->lists, marker->batch.pointers + batch, blocks);
    marker->addresses = marker->batch.pointers + batch + lists;
    marker->huge = marker->addresses + blocks;
    marker->ignored = marker->huge + huge;
    marker->tally_of_site = (uint32_t *)(marker->ignored + marker->ignored_capacity);
    for (const struct region *region = block_regions; region; region = region->next)
        if (blocks_huge(region, &block))
            marker->huge[marker->huge_count++] = block.start;
    sort_words(marker->huge, marker->huge_count);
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

bool marker_find(const struct marker *marker, uintptr_t address, struct block *block) {
    return find_own(marker, address, block);
}

ALWAYS_INLINE void push(struct marker *marker, const struct block *block) {
    size_t size = unlikely(allocator.uses_slack) ? interior_extent(block) : block->size;
    if (blocks_is_doubted(block) && marker->marking == VERDICT_REACHABLE)
        size = SCRUB_HEAD_BYTES; /* the rest has its turn with the possible ones */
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

/* The last bytes of a short string share a word with the rest of an older block's pointer. */
static bool overhangs_object(const struct block *block, uintptr_t place) {
    return site_is_pymallocs(site_of(block)) && place % WORD == 0 &&
           place + WORD > block->start + block->size;
}

/* Asked only of words that would change a mark, so that roots can be read straight through. */
bool marker_root_word_counts(const struct marker *marker, uintptr_t place, uintptr_t pointer,
                             const struct block *target) {
    struct block source;
    if (find_with_slack(marker, place, &source))
        return !image_owns(site_of(&source)) && !overhangs_object(&source, place);
    if (LIBC_IS_MUSL && musl_heap_is_unused(place))
        return false;
    if (interior_is_leaf_key(place, pointer, pointer == target->start))
        return false;
    if (marker->root == ROOT_PROGRAM)
        return true;
    if (pointer != target->start && interior_is_next_chunk(target, pointer))
        return false;
    return marker->root == ROOT_LIBC || channel_blind ||
           (marker->root == ROOT_ALLOCATOR_DATA && site_is_from_allocator(site_of(target)));
}

static void list_rescued(struct marker *marker, const struct block *block) {
    marker->addresses[marker->address_count++] = block->start;
    marker->unreached--;
}

/* `place` is where in a root the pointer was found, or 0. The loader aligns some of its own blocks.
 */
static void follow(struct marker *marker, uintptr_t pointer, uintptr_t place) {
    struct block block;
    if (!find_own(marker, pointer, &block) || mark_of(&block) == VERDICT_REACHABLE)
        return;
    if (unlikely(marker->interpreter) &&
        python_objects_is_link(&marker->interpreter->python, &block, pointer))
        return;
    if (marker->marking == VERDICT_REACHABLE) {
        if (place && !marker_root_word_counts(marker, place, pointer, &block))
            return;
        if (pointer != block.start && !range_has(allocator.loader, place) &&
            !interior_is_deliberate(&block, pointer)) {
            set_mark(&block, VERDICT_POSSIBLE); /* scanned later, if nothing better turns up */
            return;
        }
        marker->unreached--;
    } else if (mark_of(&block) != VERDICT_LOST || block.tag == marker->leader.tag) {
        return;
    } else if (marker->marking == VERDICT_INDIRECT) {
        tally_holder(marker, site_of(&block), site_of(&marker->leader));
    } else if (marker->lists_rescued) {
        list_rescued(marker, &block);
    }
    set_mark(&block, marker->marking);
    /* A lost block at a lower address has had its turn as the leader. */
    if (marker->marking != VERDICT_INDIRECT || block.start > marker->leader.start)
        push(marker, &block);
}

static void follow_batch(struct marker *marker) {
    size_t count = marker->batch.count;
    marker->pointer_count += count;
    const uintptr_t *pointers = batch_take(&marker->batch);
    for (size_t i = 0; i < count; i++) {
        if (i + BATCH_AHEAD < count)
            batch_prefetch_slots(pointers[i + BATCH_AHEAD]);
        if (count <= FEW_POINTERS)
            lists_pass(&marker->lists, pointers[i]);
        follow(marker, pointers[i], 0);
    }
}

ALWAYS_INLINE void follow_soon(struct marker *marker, uintptr_t pointer) {
    /* In a list, the wait for the block would come after the slot's. */
    if (!marker->batch.count &&
        (marker->marking != VERDICT_INDIRECT || pointer > marker->leader.start))
        __builtin_prefetch((const void *)pointer);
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
    return marker_goes_on(marker);
}

static bool scan_block_piece(struct range piece, void *marker) {
    return scan_words(marker, piece, false);
}

static bool drain(struct marker *marker) {
    struct range coming[32]; /* blocks on their way into the cache */
    uint32_t asked = 0, scanned = 0;
    bool more = marker->unreached && !marker->out_of_time;
    while (more) {
        bool refills =
            asked - scanned <= COUNT_OF(coming) / 2; /* in bursts, so that they overlap */
        while (refills && marker->work_count && asked - scanned < COUNT_OF(coming)) {
            /* Word by word: one wide load would wait for the two stores that it spans. */
            const struct range *top = &marker->work[--marker->work_count];
            struct range block = {PEEK(top->begin), PEEK(top->end)};
            __builtin_prefetch((const void *)block.begin);
            __builtin_prefetch((const void *)(MIN(block.end, block.begin + 64) - 1));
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

void marker_scan_block(struct marker *marker, const struct block *block) {
    push(marker, block);
    drain(marker);
}

void marker_keep(struct marker *marker, uintptr_t start) {
    struct block block;
    if (find_own(marker, start, &block) && block.start == start &&
        mark_of(&block) != VERDICT_REACHABLE) {
        set_mark(&block, VERDICT_REACHABLE);
        marker->unreached--;
    }
}

void marker_rescue(struct marker *marker, const struct block *block, enum verdict verdict) {
    set_mark(block, verdict);
    list_rescued(marker, block);
    marker_scan_block(marker, block);
}

struct root_piece {
    struct marker *marker;
    struct range rest;
};

static bool scan_up_to_block(const struct block *block, void *context) {
    struct root_piece *piece = context;
    if (image_owns(site_of(block)) && block->start >= piece->rest.begin) {
        scan_words(piece->marker, (struct range){piece->rest.begin, block->start}, true);
        piece->rest.begin = block->start + block->size;
    }
    return true;
}

/* Where the heap is a root, stepping over our own blocks saves a lookup for each of their pointers.
 * Those that do not come in order are read after all. */
static bool scan_root_piece(struct range range, void *marker) {
    struct root_piece piece = {marker, range};
    if (has_own_blocks(range.begin))
        blocks_each(range, scan_up_to_block, &piece);
    return scan_words(marker, piece.rest, true) && drain(marker);
}

void marker_scan_word(struct marker *marker, uintptr_t value) {
    follow(marker, arch_data_address(value), 0);
    drain(marker);
}

void marker_scan_words(struct marker *marker, struct range readable) {
    for (uintptr_t at = readable.begin; at + WORD <= readable.end; at += WORD)
        marker_scan_word(marker, *(const uintptr_t *)at);
}

bool marker_scan_root(struct marker *marker, const struct root *root) {
    return marker_read_root(marker, root, scan_root_piece, marker);
}

bool marker_read_root(struct marker *marker, const struct root *root, piece_visitor *read,
                      void *context) {
    struct range range = root->range;
    enum page_filter filter = root->is_shared                    ? PAGES_SHARED
                              : root->access == ROOT_IS_UNLIKELY ? PAGES_SURELY_WRITTEN
                                                                 : PAGES_WRITTEN;
    marker->root = root->kind;
    struct block block;
    while (range.begin < range.end) { /* large blocks have mappings of their own: step over them */
        const uintptr_t *next = marker->huge, *none = next + marker->huge_count;
        while (next < none &&
               !(range_has(range, *next) && blocks_huge(blocks_region(*next), &block) &&
                 image_owns(site_of(&block))))
            next++;
        struct range part = {range.begin, next < none ? *next : range.end};
        if (!memory_each_piece(part, filter, read, context))
            return false;
        range.begin = next < none ? block.start + block.size : range.end;
    }
    return true;
}
