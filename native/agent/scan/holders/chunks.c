#include "chunks.h"

#include "base/sys.h"
#include "heap/allocator.h"
#include "heap/blocks.h"
#include "world/memory.h"

#define WORD sizeof(uintptr_t)
/* Where malloc aligns to more than two words, as on i386, a mapped block begins that much later. */
#define LATEST_MAPPED_START 16

enum { BEFORE_IS_USED = 1, FLAGS = 7 };

/* From this block's header to the next, or 0 if that cannot be. */
static size_t stride(uintptr_t start) {
    if (start % CHUNK_ALIGNMENT || !memory_touch(start - WORD))
        return 0;
    size_t chunk = ((const size_t *)start)[-1] & ~(size_t)FLAGS;
    return chunk < 2 * CHUNK_ALIGNMENT || chunk % CHUNK_ALIGNMENT ? 0 : chunk;
}

size_t chunk_size(uintptr_t start, uintptr_t limit) {
    size_t chunk = stride(start), size = chunk ? glibc_usable_size(start) : 0;
    if (!size || size > limit - start)
        return 0;
    if (glibc_is_mapped(start))
        return (start + size) % page_size ? 0 : size;
    size_t next = memory_touch(start + size) ? *(const size_t *)(start + size) : 0;
    bool is_sound = next & BEFORE_IS_USED && next > CHUNK_ALIGNMENT && next < limit - start + chunk;
    return is_sound && (next & ~(size_t)FLAGS) % CHUNK_ALIGNMENT == 0 ? size : 0;
}

/* A free chunk has its size at its end too, unless it is the last of its heap. */
static bool is_free(uintptr_t start, size_t chunk, uintptr_t limit) {
    uintptr_t end = start - 2 * WORD + chunk;
    return end > start && end <= limit &&
           (end == limit || (memory_touch(end) && *(const size_t *)end == chunk));
}

struct listing {
    struct array *chunks;
    struct range range;
    uintptr_t done; /* up to here */
};

static void add(struct listing *listing, uintptr_t start, uintptr_t kind) {
    uintptr_t *entry = APPEND(uintptr_t, *listing->chunks);
    if (entry)
        *entry = start | kind;
}

static void list_from(struct listing *listing, uintptr_t start) {
    uintptr_t limit = listing->range.end;
    bool is_alone = false;
    for (struct block block; start < limit && !is_alone && !store_is_full;) {
        size_t size = chunk_size(start, limit), chunk = stride(start);
        if (!size && !is_free(start, chunk, limit))
            break;
        add(listing, start, !size || blocks_starting_at(start, &block) ? CHUNK_IS_EMPTY : 0);
        is_alone = size && glibc_is_mapped(start);
        start += is_alone ? size : chunk;
    }
    add(listing, listing->done = MIN(start, limit), CHUNK_IS_UNKNOWN);
}

/* A heap's first block is in its first page, after any arena. A mapped block may be in any. */
static bool list_piece(struct range piece, void *context) {
    struct listing *listing = context;
    bool is_first = piece.begin == listing->range.begin;
    uintptr_t end = is_first ? piece.end : MIN(piece.begin + LATEST_MAPPED_START + 1, piece.end);
    for (uintptr_t at = ALIGN_UP(piece.begin + WORD, CHUNK_ALIGNMENT); at < end;
         at += CHUNK_ALIGNMENT)
        if (at > listing->done && chunk_size(at, listing->range.end) &&
            (is_first || glibc_is_mapped(at)))
            list_from(listing, at);
    return !store_is_full;
}

void chunks_list(struct array *chunks, struct range range) {
    memory_each_piece(range, PAGES_IN_USE, list_piece, &(struct listing){chunks, range, 0});
}

uintptr_t chunks_find(const struct array *chunks, uintptr_t address) {
    const uintptr_t *entry = ITEMS(uintptr_t, *chunks);
    size_t count = ITEM_COUNT(uintptr_t, *chunks);
    address |= CHUNK_FLAGS;
    if (!count || address < *entry)
        return CHUNK_IS_UNKNOWN;
    for (size_t half; (half = count / 2); count -= half)
        entry += entry[half] <= address ? half : 0;
    return *entry;
}
