#include "older.h"

#include "base/startup.h"
#include "chunks.h"
#include "heap/allocator.h"
#include "rust_tables.h"
#include "scan/descriptors.h"
#include "variables.h"

#define WORD sizeof(uintptr_t)
#define SPAN_WORDS 32
#define SPAN_BYTES (SPAN_WORDS * WORD)
/* What follows the last start may be vast, and is hardly all one block. */
#define LARGEST_GUESS (1u << 30)
#define FEW_BUCKETS 64 /* any small block may look like a smaller table */
#define LINK_WORDS 3
#define MOST_HEADS 8
/* In an array of linked structs, no start need be aligned, and each would reach to its end. */
#define MOST_MEMBERS 4

static bool is_inside(struct older *older, uintptr_t address) {
    if (range_has(older->last, address))
        return true;
    if (!range_has(older->bounds, address))
        return false;
    const struct range *range = ITEMS(struct range, older->ranges);
    size_t count = ITEM_COUNT(struct range, older->ranges);
    for (size_t half; (half = count / 2); count -= half)
        range += range[half].begin <= address ? half : 0;
    if (range_has(*range, address))
        older->last = *range;
    return range_has(*range, address);
}

static uint32_t *span_of(struct older *older, uintptr_t address) {
    return shadow_slot(&older->spans, 2 * (uint64_t)(address / SPAN_BYTES));
}

static uint32_t bit_of(uintptr_t address) {
    return 1u << address / WORD % SPAN_WORDS;
}

struct survey {
    struct older *older;
    const struct roots *roots;
    struct range main_tls;
    struct array all; /* the roots, with those that are not of the heap */
    struct array modules;
};

static void add_range(struct older *older, uintptr_t begin, uintptr_t end) {
    struct range *added = begin < end ? APPEND(struct range, older->ranges) : NULL;
    if (added) {
        *added = (struct range){begin, end};
        older->bounds = (struct range){ITEMS(struct range, older->ranges)->begin, end};
    }
}

/* lld begins a module's data in the middle of a page, so its mapping begins in no segment. */
static uintptr_t module_end(const struct survey *survey, uintptr_t address) {
    const struct range *module = ITEMS(struct range, survey->modules);
    for (size_t left = ITEM_COUNT(struct range, survey->modules); left--; module++)
        if (range_has(*module, address))
            return module->end;
    return 0;
}

/* TLS is left out, since the allocator's leads by way of its tables to blocks all over the heap. */
static bool list_root(const struct root *root, void *context) {
    struct survey *survey = context;
    struct range rest = root->range, *listed = APPEND(struct range, survey->all);
    uintptr_t end = module_end(survey, rest.begin);
    if (listed)
        *listed = rest;
    rest.begin = MAX(rest.begin, end ? end : stacks_end_of(survey->roots->stacks, rest.begin));
    if (!root->is_shared) {
        add_range(survey->older, rest.begin, MIN(rest.end, survey->main_tls.begin));
        add_range(survey->older, MAX(rest.begin, survey->main_tls.end), rest.end);
    }
    return !store_is_full;
}

static struct range main_tls(void) {
    struct descriptor main = descriptor_at(startup.main_thread);
    struct range tls = descriptor_tls_reach(&main), fields = descriptor_range(main.pointer);
    return main.pointer ? (struct range){MIN(tls.begin, fields.begin), MAX(tls.end, fields.end)}
                        : fields;
}

static bool note_starts(struct range piece, void *context) {
    struct survey *survey = context;
    for (uintptr_t at = ALIGN_UP(piece.begin, WORD); at + WORD <= piece.end; at += WORD) {
        uintptr_t pointer = arch_data_address(*(const uintptr_t *)at);
        uint32_t *span = is_inside(survey->older, pointer) ? span_of(survey->older, pointer) : NULL;
        if (span)
            *span |= bit_of(pointer);
    }
    marker_goes_on(survey->roots->marker);
    return !store_is_full && !survey->roots->marker->out_of_time;
}

static void note_copied_starts(struct range copy, void *survey) {
    note_starts(copy, survey);
}

/* A block may be held only by its middle, and its start must have a number all the same. */
static void list_chunks(struct older *older) {
    const struct range *range = ITEMS(struct range, older->ranges);
    for (size_t left = ITEM_COUNT(struct range, older->ranges); left--; range++)
        chunks_list(&older->chunks, *range);
    uintptr_t *entry = ITEMS(uintptr_t, older->chunks);
    for (size_t left = ITEM_COUNT(uintptr_t, older->chunks); left--; entry++) {
        uintptr_t start = *entry & ~CHUNK_FLAGS;
        uint32_t *span = span_of(older, start);
        if (span) {
            *entry |= *span & bit_of(start) ? CHUNK_IS_POINTED_TO : 0;
            *span |= bit_of(start);
        }
    }
}

enum cause older_survey(struct older *older, const struct roots *roots) {
    struct survey survey = {older, roots, main_tls(), {0}, {0}};
    struct range *module;
    for (const struct link_map *object = object_first();
         object && (module = APPEND(struct range, survey.modules));
         object = variables_next_object(object))
        *module = object_range(object);
    enum cause cause = roots_each(roots, false, list_root, &survey);
    const struct range *range = ITEMS(struct range, survey.all);
    for (size_t left = ITEM_COUNT(struct range, survey.all); left-- && !cause; range++)
        memory_each_piece(*range, PAGES_IN_USE, note_starts, &survey);
    array_deinit(&survey.all);
    array_deinit(&survey.modules);
    roots_each_copy(roots, note_copied_starts, &survey);
    if (allocator.is_glibc)
        list_chunks(older);
    array_extend(&older->numbers, sizeof(uint32_t)); /* so that 0 can mean none */
    return cause;
}

/* A pointer into a block's middle stands for all of it if none is to its start. Otherwise it is
 * likely to be stale, and leads only onward. Returns false if it is into no block. */
static bool settle(const struct older *older, uintptr_t *pointer) {
    uintptr_t entry = chunks_find(&older->chunks, *pointer), start = entry & ~CHUNK_FLAGS;
    if (entry & (CHUNK_IS_EMPTY | CHUNK_IS_UNKNOWN))
        return entry & CHUNK_IS_UNKNOWN;
    struct block asked = {start, chunk_size(start, older->last.end) - WORD, NULL};
    if (!(entry & CHUNK_IS_POINTED_TO) || is_control_bytes(&asked, *pointer, FEW_BUCKETS))
        *pointer = start;
    return true;
}

uint32_t *older_find(struct older *older, uintptr_t *start) {
    if (*start % WORD || !is_inside(older, *start))
        return NULL;
    if (allocator.is_glibc && !chunk_size(*start, older->last.end) && !settle(older, start))
        return NULL;
    uintptr_t pointer = *start;
    uint32_t *span = span_of(older, pointer);
    if (!span || !(*span & bit_of(pointer)))
        return NULL;
    if (!span[1]) {
        size_t first = ITEM_COUNT(uint32_t, older->numbers);
        if (!array_extend(&older->numbers, __builtin_popcount(*span) * sizeof(uint32_t)))
            return NULL;
        span[1] = first;
    }
    size_t before = __builtin_popcount(*span & (bit_of(pointer) - 1));
    return ITEMS(uint32_t, older->numbers) + span[1] + before;
}

static uint32_t starts_around(const struct older *older, uintptr_t address) {
    return shadow_value(&older->spans, 2 * (uint64_t)(address / SPAN_BYTES));
}

static bool is_start(const struct older *older, uintptr_t address) {
    return starts_around(older, address) & bit_of(address);
}

static const uintptr_t *links_at(uintptr_t address) {
    bool is_readable = address % WORD == 0 && memory_touch(address) &&
                       memory_touch(address + (LINK_WORDS - 1) * WORD);
    return is_readable ? (const uintptr_t *)address : NULL;
}

/* The head of a tree or a list lies inside some object, and its nodes point back to it. So do those
 * of a node, but nodes have neighbours at even distances. */
static bool is_head_inside(const struct older *older, uintptr_t start, uintptr_t head) {
    size_t distance = head - start;
    if (is_start(older, start - distance) || is_start(older, head + distance))
        return false;
    const uintptr_t *links = links_at(head);
    for (size_t i = 0; links && i < LINK_WORDS; i++) {
        const uintptr_t *node = is_start(older, links[i]) ? links_at(links[i]) : NULL;
        if (node && (node[0] == head || node[1] == head))
            return true;
    }
    return false;
}

/* With glibc, only what is not malloc's needs a guess. */
size_t older_size(struct older *older, uintptr_t start) {
    size_t most = MIN(older->last.end - start, LARGEST_GUESS), size, heads = 0, members = 0;
    if (allocator.is_glibc && (size = chunk_size(start, older->last.end)))
        return size;
    for (size = WORD; size < most; size += WORD) {
        uintptr_t at = start + size;
        uint32_t starts = starts_around(older, at);
        if (!starts)
            size += SPAN_BYTES - WORD - at % SPAN_BYTES;
        else if (starts & bit_of(at) &&
                 (at % CHUNK_ALIGNMENT
                      ? start % CHUNK_ALIGNMENT && members++ == MOST_MEMBERS
                      : heads++ == MOST_HEADS || !is_head_inside(older, start, at)))
            return size;
    }
    return most;
}
