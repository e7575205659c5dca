#include "disguises.h"

#include "heap/allocator.h"
#include "heap/sites.h"
#include "interior.h"
#include "world/memory.h"

#define WORD sizeof(uintptr_t)
#define HAS_64_BITS (WORD == 8)
#define CHUNK 16
/* How far into a block a disguised pointer may lead. Chance matches grow with it. */
#define REACH 256
#define LARGEST_COOKIE 64
/* Any number of two or three bytes beside some zeros reads as near a multiple of this. */
#define ROUND_ADDRESS (1u << 30)

/* A word's key is the 32 bits that tell most about where it points. The top one of a wide word's is
 * left out, since a tag may begin there. */
#define KEY_OFFSET (HAS_64_BITS ? 2 : 0)
#define KEY_MASK (HAS_64_BITS ? 0x7fffffffu : UINT32_MAX)

typedef uint32_t lanes __attribute__((vector_size(CHUNK), aligned(1), may_alias));
typedef uintptr_t loose_word __attribute__((aligned(1), may_alias));

struct keys {
    uint32_t least, most;
};

struct look {
    const struct roots *roots;
    struct marker *marker;
    /* Of the lost blocks: those in the lower half of the heap's addresses, and in the upper. */
    struct keys keys[2];
    struct range ends; /* around those of the lost blocks that may be empty arrays */

    uintptr_t end;     /* of what is being read */
    bool is_root;      /* and is in its place */
    bool is_new;       /* the first look has not read it */
    bool may_be_stale; /* registers */
    enum verdict holder;
};

/* new T[0] gives a block that is only a count of 0, padded to T's alignment, and a pointer to its
 * end. Most allocators' next block begins there. */
static bool is_empty_array(const struct block *block) {
    size_t size = block->size;
    return size >= WORD && size <= LARGEST_COOKIE && !(size & (size - 1)) &&
           block->start % WORD == 0 &&
           ((size <= 2 * WORD && !allocator.is_well_known) || site_is_array(site_of(block))) &&
           memory_touch(block->start + size - WORD) &&
           !((const uintptr_t *)(block->start + size))[-1];
}

static uint32_t key_of(uintptr_t address) {
    return address >> 8 * KEY_OFFSET & KEY_MASK;
}

static bool note_if_lost(const struct block *block, void *context) {
    struct look *look = context;
    struct marker *marker = look->marker;
    if (mark_of(block) != VERDICT_LOST || !image_owns(site_of(block)))
        return true;
    struct range all = marker->bounds;
    struct keys *keys = &look->keys[block->start - all.begin > (all.end - all.begin) / 2];
    keys->least = MIN(keys->least, key_of(block->start));
    keys->most = MAX(keys->most, key_of(block->start + REACH));
    uintptr_t end = block->start + block->size;
    if (!range_has(look->ends, end) && is_empty_array(block))
        look->ends = (struct range){look->ends.end ? MIN(look->ends.begin, end) : end,
                                    MAX(look->ends.end, end + 1)};
    marker->unreached++;
    return true;
}

static bool is_near_lost(const struct look *look, uintptr_t address) {
    uint32_t key = key_of(address);
    return (key >= look->keys[0].least && key <= look->keys[0].most) ||
           (key >= look->keys[1].least && key <= look->keys[1].most);
}

static bool find_lost(const struct look *look, uintptr_t address, struct block *block) {
    return range_has(look->marker->bounds, address) && marker_find(look->marker, address, block) &&
           mark_of(block) == VERDICT_LOST;
}

static bool counts(const struct look *look, uintptr_t place, uintptr_t pointer,
                   const struct block *block) {
    return !look->is_root || marker_root_word_counts(look->marker, place, pointer, block);
}

static void try_as_end(const struct look *look, uintptr_t place, uintptr_t pointer) {
    struct block block;
    if (!find_lost(look, pointer - 1, &block) || block.start + block.size != pointer ||
        !is_empty_array(&block) || !counts(look, place, pointer, &block))
        return;
    bool is_sure = block.size <= 8 || site_is_array(site_of(&block));
    /* glibc's next chunk begins there too, and malloc leaves its address on the stack. */
    if (is_sure || !(look->may_be_stale || stacks_hold(look->roots->stacks, place)))
        marker_rescue(look->marker, &block, is_sure ? look->holder : VERDICT_POSSIBLE);
}

/* Where the heap is low, a number can pass for an address by the zeros around it. */
static bool is_only_number(uintptr_t place, uintptr_t address) {
    return place % 4 && (uint64_t)address << 8 * (place % 4) << 32 == 0;
}

/* Read a few bytes early, a plain pointer's low bytes can pass for the high ones of a tagged one.
 * Six bytes that end before the next word do not run into it. */
static bool runs_into_pointer(const struct look *look, uintptr_t place) {
    uintptr_t next = ALIGN_DOWN(place, WORD) + WORD;
    if (place % WORD <= 2 || next + WORD > look->end || !memory_touch(next))
        return false;
    struct block block;
    uintptr_t word = *(const uintptr_t *)next;
    return range_has(look->marker->bounds, word) && marker_find(look->marker, word, &block);
}

/* A file's constants were sealed before its code could allocate, but some fall within blocks if the
 * heap is low, or a block's address is mostly zeros. Whatever patches such a table stores a block's
 * start, in a whole word. */
static bool is_constant(const struct look *look, uintptr_t place) {
    const struct link_map *object = look->is_root && look->is_new ? object_at(place) : NULL;
    const ElfW(Phdr) *segment = object ? object_segment_at(object, place) : NULL;
    return object && (object_seals(object, place) || (segment && segment->p_flags == PF_R));
}

static void try_address(const struct look *look, uintptr_t place, uintptr_t word,
                        uintptr_t address) {
    struct block block;
    if (!find_lost(look, address, &block))
        return;
    bool is_low = !((uint64_t)address >> 32), is_aligned = place % WORD == 0;
    bool is_likely = !is_low || is_aligned || (word == address && !is_only_number(place, address));
    if (block.start % ROUND_ADDRESS == 0)
        is_likely &= is_aligned && (word == address || address == block.start);
    bool is_start = address == block.start || interior_is_deliberate(&block, address);
    bool leads_in = is_start || (is_aligned && word == address) ||
                    ((is_aligned || !is_low) && address - block.start < REACH);
    if (is_likely && leads_in && (word == address || !runs_into_pointer(look, place)) &&
        ((is_start && is_aligned) || !is_constant(look, place)) &&
        counts(look, place, address, &block))
        marker_rescue(look->marker, &block, VERDICT_POSSIBLE);
}

static void try_word(const struct look *look, uintptr_t place, uintptr_t word) {
    uintptr_t address = word & (uintptr_t)((1ull << 48) - 1);
    bool is_plain = place % WORD == 0 && address == word;
    if (!is_plain || look->is_new)
        try_address(look, place, word, address);
    if (is_plain && range_has(look->ends, word))
        try_as_end(look, place, word);
    /* NaN boxing takes 17 bits. A stale pointer that the agent has spoilt has only the last set. */
    if (address != word && (uint64_t)address >> 47 && place % WORD == 0)
        try_address(look, place, word, address & (uintptr_t)((1ull << 47) - 1));
}

/* What is beyond the end reads as zeros. */
static uintptr_t word_at(const struct look *look, uintptr_t place) {
    size_t size = MIN(WORD, look->end - place), in_page = page_size - place % page_size;
    if (likely(size == WORD && in_page >= WORD))
        return *(const loose_word *)place;
    uintptr_t word = 0;
    memcpy(&word, (const void *)place, MIN(size, in_page));
    if (size > in_page && memory_touch(place + in_page))
        memcpy(&word, (const void *)place, size);
    return word;
}

ALWAYS_INLINE lanes lanes_near_lost(const struct look *look, uintptr_t at) {
    lanes keys = *(const lanes *)at & KEY_MASK;
    const struct keys *low = look->keys, *high = low + 1;
    return (lanes)((keys - low->least <= low->most - low->least) |
                   (keys - high->least <= high->most - high->least));
}

/* Whether any of the 16 words that begin in a chunk is worth a try. It reads 8 bytes beyond. */
ALWAYS_INLINE bool may_hold_pointer(const struct look *look, uintptr_t at) {
    lanes aligned = lanes_near_lost(look, at + KEY_OFFSET);
    if (!look->is_new && HAS_64_BITS)
        aligned &= (lanes)(*(const lanes *)(at + 4) >> 16 != 0) | (lanes){0, ~0u, 0, ~0u};
    else if (!look->is_new)
        aligned = (lanes){0};
    if (unlikely(look->ends.end)) {
        uint32_t least = key_of(look->ends.begin), span = key_of(look->ends.end) - least;
        aligned |= (lanes)((*(const lanes *)(at + KEY_OFFSET) & KEY_MASK) - least <= span);
    }
    lanes any = aligned | lanes_near_lost(look, at + KEY_OFFSET + 1) |
                lanes_near_lost(look, at + KEY_OFFSET + 2) |
                lanes_near_lost(look, at + KEY_OFFSET + 3);
    uint64_t halves[2];
    __builtin_memcpy(halves, &any, sizeof halves);
    return halves[0] | halves[1];
}

static NOINLINE void try_each(const struct look *look, uintptr_t place, uintptr_t end) {
    for (uintptr_t word; place < end; place++)
        if (is_near_lost(look, word = word_at(look, place)))
            try_word(look, place, word);
}

static bool read_piece(struct range piece, void *context) {
    const struct look look = *(const struct look *)context; /* a copy stays in registers */
    uintptr_t last = ALIGN_DOWN(piece.begin, page_size) + page_size - CHUNK;
    for (uintptr_t at = ALIGN_DOWN(piece.begin, CHUNK); at < piece.end; at += CHUNK)
        if (unlikely(at == last || may_hold_pointer(&look, at)))
            try_each(context, MAX(at, piece.begin), MIN(at + CHUNK, piece.end));
    return marker_goes_on(look.marker);
}

static bool read_range(struct look *look, struct range range) {
    look->end = range.end;
    if ((range.begin ^ (range.end - 1)) >= page_size)
        return memory_each_piece(range, PAGES_IN_USE, read_piece, look);
    return !memory_touch(range.begin) || read_piece(range, look);
}

static bool read_block(const struct block *block, void *context) {
    struct look *look = context;
    look->holder = mark_of(block);
    if (look->holder == VERDICT_LOST || block->size < ADDRESS_BITS / 8 ||
        !image_owns(site_of(block)))
        return true;
    size_t size = unlikely(allocator.uses_slack) ? interior_extent(block) : block->size;
    return read_range(look, (struct range){block->start, block->start + size});
}

static void read_copy(struct range copy, void *context) {
    struct look *look = context;
    look->is_root = false;
    look->is_new = true;
    if (copy.begin < copy.end)
        read_range(look, copy);
}

static bool read_protected_piece(struct range copy, void *look) {
    read_copy(copy, look);
    return marker_goes_on(((struct look *)look)->marker);
}

static bool read_root(const struct root *root, void *context) {
    struct look *look = context;
    if (root->access == ROOT_IS_PROTECTED)
        return memory_each_protected(root->range, read_protected_piece, look);
    look->end = root->range.end;
    look->is_root = true;
    look->is_new = root->access == ROOT_IS_UNLIKELY;
    return marker_read_root(look->marker, root, read_piece, look);
}

enum cause disguises_look(const struct roots *roots) {
    struct marker *marker = roots->marker;
    struct look look = {roots, marker, .keys = {{UINT32_MAX, 0}, {UINT32_MAX, 0}}};
    marker->unreached = marker->address_count = 0;
    blocks_each(EVERYWHERE, note_if_lost, &look);
    if (!marker->unreached)
        return CAUSE_NONE;
    for (int i = 0; i < 2; i++)
        if (look.keys[i].least > look.keys[i].most)
            look.keys[i] = look.keys[!i];

    marker->lists_rescued = true;
    look.holder = VERDICT_REACHABLE;
    look.may_be_stale = true;
    enum cause unread = roots_each_copy(roots, read_copy, &look);
    look.may_be_stale = false;
    enum cause cause = roots_each(roots, true, read_root, &look);

    look.is_root = look.is_new = false;
    if (marker->unreached < marker->block_count)
        blocks_each(EVERYWHERE, read_block, &look);
    struct block block;
    while (marker->address_count && marker_goes_on(marker))
        if (blocks_starting_at(marker->addresses[--marker->address_count], &block))
            read_block(&block, &look);
    marker->lists_rescued = false;
    return !cause && marker->unreached ? unread : cause;
}
