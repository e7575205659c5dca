#include "slots.h"

#include <sys/mman.h>

#include "base/arena.h"
#include "base/text.h"
#include "pages.h"

#define ZONE_REGIONS (1u << (ZONE_BITS - REGION_BITS))
#define FEWEST_SLOTS 4
/* A thread takes and returns slots in runs of about this size. */
#define RUN_BYTES (16u << 10)
#define LONGEST_RUN 64
/* A larger slot gives its pages back while it is unused. */
#define LARGEST_KEPT (64u << 10)

struct chunk **slots_zones;
static struct chunk *listed;
static struct {
    struct slot *unused;
    struct chunk *newest;
} classes[SLOT_CLASSES] SPARSE;

bool slots_init(void) {
    slots_zones = arena_take(sizeof block_zones);
    return slots_zones;
}

/* Up to 8, and then four steps to each doubling. */
static unsigned step_for(uint32_t units) {
    if (units <= 8)
        return units;
    unsigned bits = 31 - __builtin_clz(units - 1);
    return 4 * (bits - 1) + ((units - 1) >> (bits - 2) & 3) + 1;
}

static size_t stride_of(unsigned class) {
    unsigned step = class < PACKED_CLASSES ? class : class - PACKED_CLASSES;
    size_t units = step <= 8 ? step : (5 + (step - 1) % 4) << ((step - 1) / 4 - 1);
    return class < PACKED_CLASSES ? units * SLOT_ALIGNMENT : (units + 1) * page_size;
}

static uint32_t run_length(const struct chunk *chunk) {
    return slots_are_paged(chunk)
               ? 1
               : MIN(RUN_BYTES * chunk->reciprocal >> RECIPROCAL_BITS, LONGEST_RUN - 1) + 1;
}

/* Like an allocator's, it counts against the system's limit of committed memory. */
static uintptr_t map_aligned(size_t size) {
    size_t padded = size + REGION_BYTES - page_size;
    long mapped = sys_map(NULL, padded, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    if (sys_failed(mapped))
        return 0;
    uintptr_t first = mapped, begin = ALIGN_UP(first, REGION_BYTES);
    if (begin > first)
        SYS(munmap, first, begin - first);
    if (first + padded > begin + size)
        SYS(munmap, begin + size, first + padded - begin - size);
    return begin;
}

static struct chunk *entry_for(uintptr_t address) {
    if ((uint64_t)address >> ADDRESS_BITS)
        return NULL;
    struct chunk **zone = &slots_zones[(uint64_t)address >> ZONE_BITS];
    if (!LOAD(*zone))
        (void)SWAP_IF(*zone, NULL, arena_take(ZONE_REGIONS * sizeof **zone));
    return LOAD(*zone) ? &(*zone)[(uint32_t)address >> REGION_BITS] : NULL;
}

static void unmap(struct range range) {
    for (size_t offset = 0; offset < range.end - range.begin; offset += REGION_BYTES) {
        struct chunk *copy = slots_chunk(range.begin + offset);
        if (copy)
            STORE(copy->range.end, 0);
    }
    SYS(munmap, range.begin, range.end - range.begin);
}

static NOINLINE struct chunk *add_chunk(unsigned class, size_t stride) {
    bool is_lone = class == LONE_CLASS;
    size_t guard = class >= PACKED_CLASSES ? page_size : 0;
    size_t size = is_lone ? guard + stride : ALIGN_UP(guard + FEWEST_SLOTS * stride, REGION_BYTES);
    uintptr_t begin = map_aligned(size);
    if (!begin)
        return NULL;
    struct chunk *first = entry_for(begin);
    uint32_t count = (size - guard) / stride;
    struct slot *slots = !first    ? NULL
                         : is_lone ? &first->lone
                                   : arena_take((count + 3) * sizeof *slots);
    if (slots)
        first->lone = (struct slot){0};
    for (size_t offset = 0; offset < size; offset += REGION_BYTES) {
        struct chunk *copy = slots ? entry_for(begin + offset) : NULL;
        if (!copy) {
            unmap((struct range){begin, begin + size});
            return NULL;
        }
        copy->range.begin = begin;
        copy->origin = begin + guard - (is_lone ? 0 : stride);
        copy->slots = slots;
        copy->reciprocal = is_lone ? 0 : (1ull << RECIPROCAL_BITS) / stride + 1;
        copy->stride = stride;
        copy->class = class;
        copy->count = count;
        copy->used = is_lone;
        STORE(copy->range.end, begin + size);
    }
    if (SWAP_IF(first->is_listed, 0, 1))
        do
            first->next = LOAD(listed);
        while (!SWAP_IF(listed, first->next, first));
    return first;
}

/* The guard before a slot is the one after the slot before. */
static bool add_guards(const struct chunk *chunk, const struct slot *slot, bool on_both_sides) {
    struct range data = slots_data(chunk, slot);
    bool is_first = data.begin - page_size == chunk->range.begin;
    return ((!is_first && !on_both_sides) || pages_guard(data.begin - page_size)) &&
           pages_guard(data.end);
}

/* Of two threads that add a chunk at once, one leaves its own untouched. */
static struct slot *carve(unsigned class) {
    if (class >= PACKED_CLASSES && !pages_admit_slot())
        return NULL;
    for (;;) {
        struct chunk *chunk = LOAD(classes[class].newest);
        bool has_room = chunk && PEEK(chunk->used) < chunk->count; /* or `used` might wrap round */
        uint32_t first = has_room ? FETCH_ADD(chunk->used, run_length(chunk)) : 0;
        if (has_room && first < chunk->count) {
            struct slot *run = chunk->slots + 1 + first;
            for (uint32_t i = 0; i < MIN(run_length(chunk), chunk->count - first); i++) {
                run[i].start = slots_data(chunk, run + i).begin;
                run[i].next = NULL;
                if (i)
                    run[i - 1].next = run + i;
            }
            return !slots_are_paged(chunk) || add_guards(chunk, run, false) ? run : NULL;
        }
        struct chunk *fresh = add_chunk(class, stride_of(class));
        if (!fresh)
            return NULL;
        (void)SWAP_IF(classes[class].newest, chunk, fresh);
    }
}

/* Taking one by compare-and-swap could mistake a list that has changed and changed back. So all are
 * taken, and the rest put back, behind any that have come meanwhile. */
static struct slot *take_run(unsigned class) {
    struct slot **unused = &classes[class].unused;
    struct slot *run = PEEK(*unused) ? __atomic_exchange_n(unused, NULL, __ATOMIC_SEQ_CST) : NULL;
    if (!run)
        return carve(class);
    struct slot *last = run;
    for (uint32_t left = run_length(slots_chunk(run->start)); --left && last->next;) {
        __builtin_prefetch((const void *)last->start, 1);
        last = last->next;
    }
    struct slot *rest = last->next;
    last->next = NULL;
    while (rest && !SWAP_IF(*unused, NULL, rest)) {
        struct slot *newer = __atomic_exchange_n(unused, NULL, __ATOMIC_SEQ_CST), **end = &newer;
        while (*end)
            end = &(*end)->next;
        *end = rest;
        rest = newer;
    }
    return run;
}

static NOINLINE struct slot *take_lone(size_t bytes) {
    struct chunk *chunk = bytes < SIZE_MAX / 2 && pages_admit_slot()
                              ? add_chunk(LONE_CLASS, ALIGN_UP(bytes, page_size) + page_size)
                              : NULL;
    if (!chunk)
        return NULL;
    chunk->lone.start = chunk->origin;
    if (add_guards(chunk, &chunk->lone, true))
        return &chunk->lone;
    unmap(chunk->range);
    return NULL;
}

struct slot *slots_take(struct stock *stock, size_t bytes, bool is_paged) {
    if (unlikely(bytes > LARGEST_PAGED))
        return take_lone(bytes);
    unsigned class = is_paged
                         ? PACKED_CLASSES + step_for(MAX(ALIGN_UP(bytes, page_size) / page_size, 1))
                         : step_for(ALIGN_UP(bytes, SLOT_ALIGNMENT) / SLOT_ALIGNMENT);
    struct shelf *shelf = &stock->shelves[class];
    struct slot *slot = shelf->first;
    if (unlikely(!slot)) {
        *shelf = (struct shelf){0};
        if (!(slot = take_run(class)))
            return NULL;
    }
    shelf->first = slot->next;
    shelf->count -= shelf->count > 0;
    STORE(slot->state, 0);
    if (is_paged && unlikely(PEEK(pages_gave_way)))
        add_guards(slots_chunk(slot->start), slot, true);
    return slot;
}

bool slots_is_clean(const struct chunk *chunk, const struct slot *slot) {
    return !slot->site || chunk->stride > LARGEST_KEPT;
}

/* A slot that cannot be opened again is never used again. */
static bool reopen(const struct chunk *chunk, const struct slot *slot) {
    struct range data = slots_data(chunk, slot);
    if (!pages_reopen(data))
        return false;
    if (chunk->stride > LARGEST_KEPT &&
        SYS(madvise, data.begin, data.end - data.begin, MADV_DONTNEED) < 0)
        memset((void *)data.begin, 0, data.end - data.begin);
    return true;
}

void slots_give_back(struct stock *stock, struct slot *slot) {
    const struct chunk *chunk = slots_chunk(slot->start);
    if (unlikely(chunk->class == LONE_CLASS)) {
        unmap(chunk->range);
        pages_forget_slot();
        return;
    }
    if (slots_are_paged(chunk) && !reopen(chunk, slot))
        return;
    struct shelf *shelf = &stock->shelves[chunk->class];
    slot->next = shelf->first;
    shelf->first = slot;
    if (++shelf->count < 4 * run_length(chunk))
        return;
    struct slot *last = slot, **unused = &classes[chunk->class].unused;
    while (last->next)
        last = last->next;
    *shelf = (struct shelf){0};
    do
        last->next = LOAD(*unused);
    while (!SWAP_IF(*unused, last->next, slot));
}

struct range slots_memory_in(struct range range) {
    for (uint64_t at = range.begin; slots_zones && at < range.end && !(at >> ADDRESS_BITS);) {
        const struct chunk *chunk = slots_chunk(at);
        if (chunk)
            return chunk->range;
        at = (at | (slots_zones[at >> ZONE_BITS] ? REGION_BYTES - 1 : UINT32_MAX)) + 1;
    }
    return (struct range){0, 0};
}

struct range slots_around(uintptr_t address, bool *is_live) {
    const struct chunk *chunk = slots_zones ? slots_chunk(address) : NULL;
    if (!chunk)
        return (struct range){0, 0};
    const struct slot *slot = slots_at(chunk, address);
    uintptr_t end = slots_data(chunk, slot).begin + chunk->stride;
    *is_live = slot->state == SLOT_LIVE;
    return (struct range){end - chunk->stride, MIN(end, chunk->range.end)};
}

/* An entry stays in the list when its chunk goes, and may then serve as another's later copy. */
struct chunk *slots_next_chunk(const struct chunk *after) {
    struct chunk *chunk = after ? after->next : LOAD(listed);
    while (chunk && !(chunk->range.end && slots_chunk(chunk->range.begin) == chunk))
        chunk = chunk->next;
    return chunk;
}
