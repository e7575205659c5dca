#include "memcheck.h"

#include "base/arena.h"
#include "choice.h"
#include "heap/bad_frees.h"
#include "heap/families.h"
#include "heap/heap.h"
#include "heap/seeking.h"
#include "marks.h"
#include "quarantine.h"
#include "ranges.h"
#include "strays.h"
#include "watchpoints.h"
#include "zones.h"

/* As in heap.c, but a free has no cell to count in. */
#define MISSES_PER_MEMO 8
/* A resize always moves its block, so that a stale pointer shows. But a large block that keeps
 * growing by a little would take quadratic time, so at a busy site it stays while it fits. */
#define BUSY_RESIZES 32
#define SMALLEST_STAYING 1024

struct checker {
    struct stock stock;
    struct intake intake;
    struct choice choice;
    uint32_t misses;
};

/* Where a call comes from. Whoever has one with a thread must leave that. */
struct origin {
    struct thread *thread;
    struct checker *checker;
    uint32_t site;
    uint64_t earlier; /* how many blocks the thread has had from the site */
    uintptr_t ra;
};

bool memcheck_moves;

static NOINLINE uint32_t walk_to_site(struct thread *thread, enum hook hook,
                                      const struct caller *caller, bool frees) {
    struct sighting found = site_seek(thread, caller, hook);
    if (found.site && !found.is_pythons && frees &&
        ++thread->checker->misses % MISSES_PER_MEMO == 0)
        memos_add(&thread->memos, &thread->walker, hook, found.site, NULL);
    return found.site;
}

/* The site is 0 if the caller is the allocator itself. */
ALWAYS_INLINE struct origin enter(enum hook hook, const struct caller *caller, bool frees) {
    struct thread *thread = thread_enter();
    if (unlikely(!thread))
        return (struct origin){0};
    if (unlikely(!thread->checker) && !(thread->checker = arena_take(sizeof *thread->checker))) {
        thread_leave(thread);
        return (struct origin){0};
    }
    const struct memo *memo = memos_find(&thread->memos, *caller, hook);
    uint32_t site = likely(memo) ? memo->site : walk_to_site(thread, hook, caller, frees);
    const struct cell *cell = frees ? NULL : cell_known(thread, site);
    return (struct origin){thread, thread->checker, site, cell ? cell->allocations : 0, caller->ra};
}

ALWAYS_INLINE void leave(const struct origin *origin) {
    if (likely(origin->thread))
        thread_leave(origin->thread);
}

/* Returns whether the block may be moved. An allocator's library may free its own without a call.
 */
ALWAYS_INLINE bool count_block(const struct origin *origin) {
    if (unlikely(!origin->site))
        return false;
    origin->thread->coverage->blocks++;
    if (marks_add(origin->site, SITE_COUNTED))
        origin->thread->coverage->sites++;
    return PEEK(memcheck_moves) &&
           !(unlikely(sites_pass_through_allocator) && site_is_from_allocator(origin->site));
}

ALWAYS_INLINE void note_change(const struct chunk *chunk) {
    struct chunk *first = slots_chunk(chunk->range.begin);
    if (unlikely(PEEK(first->ticket) != PEEK(image->ticket)))
        POKE(first->ticket, PEEK(image->ticket));
}

ALWAYS_INLINE bool is_small_and_paged(const struct chunk *chunk) {
    return slots_are_paged(chunk) && chunk->stride - page_size <= MAX(LARGEST_PACKED, page_size);
}

ALWAYS_INLINE void begin_life(const struct origin *origin, const struct chunk *chunk,
                              struct slot *slot, size_t size) {
    slot->size = size;
    slot->site = origin->site;
    zones_fill(chunk, slot);
    note_change(chunk);
    origin->thread->coverage->zoned_blocks++;
    STORE(slot->state, SLOT_LIVE);
}

/* With `spare` bytes to grow into, the block has its guard before it. */
static NOINLINE struct slot *take_guarded(const struct origin *origin, struct request request,
                                          size_t spare) {
    size_t size = ALIGN_UP(request.size, request.alignment);
    struct slot *slot = request.size < SIZE_MAX / 2
                            ? slots_take(&origin->checker->stock, size + spare, true)
                            : NULL;
    if (!slot)
        return NULL;
    const struct chunk *chunk = slots_chunk(slot->start);
    struct range data = slots_data(chunk, slot);
    bool is_before = spare || choice_guards_before(origin->earlier, size > request.size);
    slot->start = is_before ? data.begin : data.end - size;
    if (is_small_and_paged(chunk))
        choice_count_live(1);
    origin->thread->coverage->guarded_blocks++;
    origin->thread->coverage->guarded_sites += marks_add(origin->site, SITE_GUARDED);
    return slot;
}

/* A block that is aligned to a page is given whole ones, which the program may want to protect. */
ALWAYS_INLINE struct slot *place(const struct origin *origin, struct request request,
                                 size_t spare) {
    size_t padding = LEAST_ZONE + MAX(request.alignment, LEAST_ZONE);
    bool can_pack = request.alignment < page_size && padding <= LARGEST_PACKED &&
                    request.size <= LARGEST_PACKED - padding;
    struct slot *slot = !can_pack || choice_guards(&origin->checker->choice, origin->earlier)
                            ? take_guarded(origin, request, can_pack ? 0 : spare)
                            : NULL;
    bool is_packed = !slot;
    if (is_packed &&
        !(can_pack && (slot = slots_take(&origin->checker->stock, request.size + padding, false))))
        return NULL;
    const struct chunk *chunk = slots_chunk(slot->start);
    if (is_packed)
        slot->start = ALIGN_UP(slots_data(chunk, slot).begin + LEAST_ZONE, request.alignment);
    if (!slots_is_clean(chunk, slot))
        ranges_clear(slot->start, request.size);
    begin_life(origin, chunk, slot, request.size);
    if (!is_packed)
        watchpoints_offer(slot, origin->earlier, origin->thread->coverage, origin->ra);
    return slot;
}

uintptr_t memcheck_allocate(struct request request, enum hook hook, const struct caller *caller) {
    struct origin origin = enter(hook, caller, false);
    struct slot *slot =
        count_block(&origin) && request.alignment ? place(&origin, request, 0) : NULL;
    leave(&origin);
    return slot
               ? heap_allocated(slot->start, request.size, hook, caller->ra, caller->sp, caller->fp)
               : 0;
}

static COLD void report_bad_free(uintptr_t block, enum hook hook) {
    struct error_facts facts = {.place = PLACE_UNKNOWN};
    strays_describe(block, &facts);
    bad_frees_report(block, hook, &facts);
}

/* Of two threads that free one block at once, only one gets it. */
ALWAYS_INLINE struct slot *claim(uintptr_t block, enum hook hook) {
    const struct chunk *chunk = slots_chunk(block);
    struct slot *slot = likely(chunk) ? slots_at(chunk, block) : NULL;
    const struct region *region = blocks_region(block);
    /* The record, the zone and the table's slot are all cold, so their waits had better overlap. */
    __builtin_prefetch((const char *)block - LEAST_ZONE, 1);
    if (likely(region))
        __builtin_prefetch(blocks_common_slot(region, block), 1);
    if (unlikely(!slot || slot->start != block || !SWAP_IF(slot->state, SLOT_LIVE, 0))) {
        report_bad_free(block, hook);
        return NULL;
    }
    if (unlikely(slots_are_paged(chunk)))
        watchpoints_forget(slot);
    zones_check_live(chunk, slot, NOTICED_AT_FREE, NULL);
    note_change(chunk);
    return slot;
}

ALWAYS_INLINE void end_life(const struct origin *origin, struct slot *slot) {
    struct checker *checker = origin->checker;
    if (is_small_and_paged(slots_chunk(slot->start)))
        choice_count_live(-1);
    quarantine_add(checker ? &checker->intake : NULL, checker ? &checker->stock : NULL, slot,
                   origin->site);
}

void memcheck_free(uintptr_t block, enum hook hook, const struct caller *caller) {
    struct slot *slot = claim(block = arch_data_address(block), hook);
    if (unlikely(!slot))
        return;
    if (unlikely(PEEK(heap_mode) & HEAP_HAS_POOLS))
        heap_free_watched(block);
    struct taken taken = heap_take(block, hook, caller->ra, caller->sp);
    heap_freed(block, taken);
    if (allocator.tells_families && hook < HOOK_mallocx &&
        unlikely(site_bars(taken.site) & family_of(hook)))
        bad_frees_mismatch(block, taken, hook);
    struct origin origin = enter(hook, caller, true);
    end_life(&origin, slot);
    leave(&origin);
}

size_t memcheck_size(uintptr_t block) {
    struct error_facts facts = {0};
    const struct slot *slot = strays_describe(arch_data_address(block), &facts);
    return slot && !facts.offset && facts.place != PLACE_FREED_BLOCK ? slot->size : 0;
}

static bool resize_in_place(const struct origin *origin, struct slot *slot, size_t size) {
    const struct chunk *chunk = slots_chunk(slot->start);
    size_t room = slots_data(chunk, slot).end - slot->start, old = slot->size;
    if (size < MAX(SMALLEST_STAYING, old / 2) || room < LEAST_ZONE || size > room - LEAST_ZONE)
        return false;
    /* A large slot is all zeros beyond its zone. */
    size_t dirty = MIN(slots_is_clean(chunk, slot) ? old + LONGEST_ZONE : MAX(old, size), room);
    ranges_clear(slot->start + MIN(old, size), dirty - MIN(old, size));
    begin_life(origin, chunk, slot, size);
    return true;
}

/* To zeroed memory. The allocator would have moved a large block's pages without touching them, so
 * those that the program has not used must cost nothing, and those that it has protected must not
 * fault. */
static void copy_block(uintptr_t to, const struct slot *from, size_t size) {
    const struct chunk *chunk = slots_chunk(from->start);
    if (!slots_are_paged(chunk)) {
        ranges_copy(to, from->start, size);
        return;
    }
    struct range data = slots_data(chunk, from);
    if (unlikely(PEEK(scrub_has_protected_pages)))
        SYS(mprotect, data.begin, data.end - data.begin, PROT_READ | PROT_WRITE);
    for (uintptr_t at = from->start, end = at + size, stop; at < end; at = stop) {
        stop = MIN(ALIGN_UP(at + 1, page_size), end);
        const uintptr_t *word = (const uintptr_t *)at;
        while ((uintptr_t)(word + 1) <= stop && !*word)
            word++;
        if ((uintptr_t)word < stop)
            ranges_copy(to + (at - from->start), at, stop - at);
    }
}

/* Returns the new block, or 0. */
static uintptr_t resize_here(const struct origin *origin, struct slot *old, size_t size) {
    bool is_busy = origin->earlier >= BUSY_RESIZES;
    if (is_busy && resize_in_place(origin, old, size))
        return old->start;
    size_t spare = is_busy && size > old->size ? size / 4 : 0;
    const struct slot *slot = place(origin, (struct request){size, SLOT_ALIGNMENT}, spare);
    if (slot)
        copy_block(slot->start, old, MIN(old->size, size));
    return slot ? slot->start : 0;
}

/* The allocator is given a copy of its own, so its flags, heaps and refusals work as ever. Returns
 * the new block, or 0. */
CALLS_ALLOCATOR static NOINLINE uintptr_t resize_there(struct resize *resize,
                                                       const struct slot *old, uintptr_t *result) {
    uintptr_t (*real_calloc)(size_t, size_t) = allocator_resolve(HOOK_calloc);
    void (*real_free)(uintptr_t) = allocator_resolve(HOOK_free);
    uintptr_t copy = real_calloc(1, old->size), *a = resize->arguments;
    uintptr_t *place = resize->is_out ? (uintptr_t *)a[0] : a + (a[0] != resize->block);
    *result = resize->is_out ? ENOMEM : 0;
    if (!copy)
        return 0;
    copy_block(copy, old, old->size);
    *place = copy;
    *result = resize->real(a[0], a[1], a[2], a[3], a[4], a[5]);
    bool has_failed = resize->is_out ? (int)*result : !*result;
    if (has_failed)
        *place = resize->block;
    if (has_failed && !resize->frees_on_failure)
        real_free(copy);
    return has_failed ? 0 : resize->is_out ? *place : *result;
}

uintptr_t memcheck_resize(struct resize *resize) {
    const struct caller *caller = &resize->caller;
    uintptr_t block = arch_data_address(resize->block), after = 0, result;
    struct slot *old = claim(block, resize->hook);
    if (!old)
        return resize->is_out ? EINVAL : 0;
    struct move move = heap_move_begin(block, resize->hook, caller->ra, caller->sp);
    struct origin origin = enter(resize->hook, caller, false);
    if (resize->size && count_block(&origin) && resize->hook < (enum hook)LIBC_HOOK_COUNT)
        after = resize_here(&origin, old, resize->size);
    if (!(result = after))
        after = resize_there(resize, old, &result);
    if (!after && !resize->frees_on_failure)
        STORE(old->state, SLOT_LIVE);
    else if (after != block)
        end_life(&origin, old);
    leave(&origin);
    heap_move_end(&move, after, resize->size, resize->frees_on_failure, resize->hook, *caller);
    return result;
}
