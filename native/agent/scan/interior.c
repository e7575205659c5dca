#include "interior.h"

#include "base/sys.h"
#include "heap/allocator.h"
#include "heap/memcheck/memcheck.h"
#include "heap/sites.h"
#include "image/watch.h"
#include "python_objects.h"
#include "world/memory.h"

#define WORD sizeof(uintptr_t)
#define VTABLE_SLOTS_TO_TRY 20
#define LEAF_SPAN ((uintptr_t)1 << (WORD == 8 ? 30 : 22))
#define LEAF_ENTRIES 24
#define LEAF_ALIGNMENT 64
#define NO_LEAF_KEY 1

static bool is_in_file(uintptr_t address, uint32_t flag) {
    const struct link_map *object = address > page_size ? object_at(address) : NULL;
    const ElfW(Phdr) *segment = object ? object_segment_at(object, address) : NULL;
    return segment && segment->p_flags & flag;
}

static bool is_vtable(uintptr_t address) {
    if (address % WORD || !is_in_file(address, PF_R))
        return false;
    int functions = 0;
    for (int i = 0; i < VTABLE_SLOTS_TO_TRY && memory_touch(address); i++, address += WORD) {
        uintptr_t slot = *(const uintptr_t *)address;
        if (slot && !is_in_file(slot, PF_X))
            break;
        if (slot && ++functions == 2)
            return true;
    }
    return false;
}

/* Redis holds each string by its text. Before that are its length and capacity, in as few bytes as
 * they fit, and a byte that says how few; the shortest keep their length in that byte. */
static bool is_redis_string(const struct block *block, size_t offset) {
    size_t width = offset / 2;
    if (offset % 2 == 0 || width > 8 || width & (width - 1) || !memory_touch(block->start) ||
        !memory_touch(block->start + offset))
        return false;
    struct cursor in = {(const uint8_t *)block->start, (const uint8_t *)block->start + offset,
                        false};
    uint64_t length = cursor_unsigned(&in, width), capacity = cursor_unsigned(&in, width);
    uint64_t flags = cursor_unsigned(&in, 1);
    if (!width)
        return flags % 8 == 0 && flags / 8 + 2 == block->size;
    return flags == 1u + __builtin_ctz(width) && length <= capacity &&
           capacity + offset < interior_extent(block) && capacity + offset + 1 >= block->size;
}

bool interior_is_deliberate(const struct block *block, uintptr_t pointer) {
    const uintptr_t *words = (const uintptr_t *)block->start;
    size_t offset = pointer - block->start;
    if (python_objects_is_past_header(block, pointer) || is_redis_string(block, offset))
        return true;
    if ((block->start | pointer) % WORD || !memory_touch(block->start) || !memory_touch(pointer))
        return false;
    /* new[] puts a count first; some allocators put the length, which is a count of bytes. */
    if (offset == WORD && words[0] && (block->size - WORD) % words[0] == 0)
        return true;
    /* The old std::string: length, capacity and reference count before the text. */
    if (offset == 3 * WORD && words[1] + 3 * WORD + 1 == block->size && words[0] <= words[1])
        return true;
    /* A second base class. */
    return is_vtable(words[0]) && is_vtable(words[offset / WORD]);
}

bool interior_is_next_chunk(const struct block *block, uintptr_t pointer) {
    return !allocator.is_well_known && pointer % (2 * WORD) == 0 &&
           pointer + WORD >= block->start + block->size;
}

static bool is_leaf_entry(const uintptr_t *pair) {
    if (!memory_touch((uintptr_t)pair) || !memory_touch((uintptr_t)(pair + 1)))
        return false;
    if (pair[0] == NO_LEAF_KEY)
        return !pair[1];
    return pair[0] && pair[0] % LEAF_SPAN == 0 && pair[1] % LEAF_ALIGNMENT == 0 &&
           pair[1] % LEAF_SPAN && memory_touch(pair[1]);
}

/* Most of the cache's 24 entries stay empty. */
static bool is_among_empty_entries(const uintptr_t *pair) {
    int count = 0;
    for (const uintptr_t *it = pair - 2 * LEAF_ENTRIES; it < pair + 2 * LEAF_ENTRIES; it += 2)
        count += memory_touch((uintptr_t)it) && memory_touch((uintptr_t)(it + 1)) &&
                 it[0] == NO_LEAF_KEY && !it[1];
    return count >= LEAF_ENTRIES / 2;
}

bool interior_is_leaf_key(uintptr_t place, uintptr_t pointer, bool is_start) {
    const uintptr_t *pair = (const uintptr_t *)place;
    return pointer % LEAF_SPAN == 0 && allocator.is_well_known && place % WORD == 0 &&
           is_leaf_entry(pair) && (is_leaf_entry(pair - 2) || is_leaf_entry(pair + 2)) &&
           (!is_start || is_among_empty_entries(pair));
}

size_t interior_extent(const struct block *block) {
    if (!allocator.uses_slack || site_is_of_pool(blocks_site(block)) ||
        site_is_pymallocs(blocks_site(block)) ||
        (heap_mode & HEAP_CHECKED && memcheck_owns(block->start)))
        return block->size;
    if (allocator_is_only_glibc()) {
        size_t usable = memory_touch(block->start - WORD) ? glibc_usable_size(block->start) : 0;
        return MIN(MAX(usable, block->size), block->size + page_size);
    }
    /* The others have about four size classes to each doubling. Asking them could take a lock. */
    size_t step = 16;
    while (step * 8 < block->size)
        step *= 2;
    return block->size <= WORD ? WORD : ALIGN_UP(block->size, step);
}
