#include "unreached.h"

#include "base/sort.h"
#include "disguises.h"
#include "heap/mappings.h"
#include "heap/sites.h"
#include "image/watch.h"
#include "python_garbage.h"
#include "world/memory.h"

#define WORD sizeof(uintptr_t)
#define LEADERS_AHEAD 16
#define WORDS_AHEAD 4

static bool list_marked(const struct block *block, void *context) {
    struct marker *marker = context;
    enum verdict wanted = marker->marking == VERDICT_POSSIBLE ? VERDICT_POSSIBLE : VERDICT_LOST;
    bool has_rest = wanted == VERDICT_POSSIBLE && mark_of(block) == VERDICT_REACHABLE &&
                    blocks_is_doubted(block);
    if ((mark_of(block) == wanted || has_rest) && image_owns(site_of(block)))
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
    sort_words(bases, count);
    for (size_t i = 0; i < count; i++) {
        for (uintptr_t offset = 0; offset < REGION_BYTES; offset += 1u << SPAN_BITS) {
            size_t first = marker->address_count;
            blocks_each(blocks_span(bases[i] + offset), list_marked, marker);
            sort_words(marker->addresses + first, marker->address_count - first);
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
            blocks_prefetch(words[i]);
}

static void spread(struct marker *marker, enum verdict marking) {
    marker->marking = marking;
    list_in_order(marker);
    for (size_t i = 0; i < marker->address_count && !marker->out_of_time; i++) {
        if (i + LEADERS_AHEAD < marker->address_count)
            prefetch_targets(marker, marker->addresses[i + LEADERS_AHEAD]);
        if (blocks_find(marker->addresses[i], &marker->leader) &&
            mark_of(&marker->leader) != VERDICT_INDIRECT)
            marker_scan_block(marker, &marker->leader);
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

enum cause unreached_judge(const struct roots *roots) {
    struct marker *marker = roots->marker;
    enum cause cause =
        marker->interpreter && marker_goes_on(marker) ? python_garbage_spare(marker) : CAUSE_NONE;
    if (cause || !marker_goes_on(marker))
        return cause;
    if (channel_blind && heap_mode & HEAP_HAS_POOLS)
        blocks_each(EVERYWHERE, doubt_pool_block, NULL);
    spread(marker, VERDICT_POSSIBLE);
    cause = disguises_look(roots);
    if (!cause && marker->interpreter && marker_goes_on(marker))
        cause = python_garbage_choose_lost(marker);
    if (marker_goes_on(marker))
        spread(marker, VERDICT_INDIRECT);
    return cause;
}
