#include "heap.h"

#include "allocator.h"
#include "families.h"
#include "mappings.h"
#include "memcheck/memcheck.h"
#include "refusals.h"
#include "sampling.h"
#include "seeking.h"

/* How far one thread may be ahead of, or behind, the process's total. */
#define BATCH_BYTES (128 << 10)
/* Every so many allocations at a site, look whether anybody is still reading. */
#define CLOSED_CHECK_MASK 0xfff
/* Most stacks of a compiler are used once or twice, and would only crowd out the busy ones. */
#define MEMO_AFTER 8

uint32_t heap_moves_paused;

/* Blocks that an earlier recording has moved still need their hooks, and a sample has none. */
void heap_begin(uint32_t sample_bytes) {
    sampling_mean = sample_bytes;
    memcheck_moves = false;
    heap_mode = heap_mode & HEAP_CHECKED ? HEAP_CHECKED : sample_bytes ? HEAP_SAMPLED : HEAP_PLAIN;
}

void heap_forget(void) {
    blocks_forget();
    mappings_forget();
    sites_forget();
    if (heap_mode)
        memset(heap_watched, 0, sizeof heap_watched);
}

/* Adds the thread's pending bytes to the total. One thread alone comes here at every new peak, so
 * its peak is exact. Among several, each would write the epoch that all the others read, so they
 * come only once the peak may have grown by a part in 64. */
static NOINLINE void settle(struct thread *thread) {
    int64_t pending = *thread->pending, total, peak = PEEK(segment->peak_bytes), slack = 0;
    *thread->pending = 0;
    if (PEEK(thread_count) == 1) {
        total = segment->live_bytes += pending;
    } else {
        total = FETCH_ADD(segment->live_bytes, pending) + pending;
        slack = peak / 64;
    }
    if (total > peak) {
        POKE(segment->peak_bytes, peak = total);
        POKE(segment->peak_epoch, PEEK(segment->peak_epoch) + 1);
    }
    thread->headroom = MIN(MAX(peak - total, slack), BATCH_BYTES);
    if (unlikely(PEEK(segment->closed)))
        image_stop_recording();
}

void heap_count(struct thread *thread, struct cell *cell, int64_t blocks, int64_t bytes) {
    cell_keep_peak(cell);
    cell->live_blocks += blocks;
    cell->live_bytes += bytes;
    *thread->pending += bytes;
    settle(thread);
}

/* The common paths end with these, as tail calls, and so need to save no registers. */
static NOINLINE uintptr_t settle_and_leave(struct thread *thread, uintptr_t block) {
    settle(thread);
    thread_leave(thread);
    return block;
}

static COLD uintptr_t drop_and_leave(struct thread *thread, uintptr_t block) {
    channel_count_dropped();
    thread_leave(thread);
    return block;
}

/* Returns whether the thread should settle. */
ALWAYS_INLINE bool count_free(struct thread *thread, struct cell *cell, uintptr_t start,
                              size_t size) {
    cell_keep_peak(cell);
    cell->live_blocks--;
    cell->live_bytes -= size;
    cell->temporary += start == thread->last_block;
    return unlikely((*thread->pending -= size) < -BATCH_BYTES);
}

ALWAYS_INLINE uintptr_t count_allocation(struct thread *thread, struct cell *cell, uintptr_t block,
                                         size_t size) {
    cell_keep_peak(cell);
    cell->allocated_bytes += size;
    cell->live_blocks++;
    cell->live_bytes += size;
    thread->last_block = arch_data_address(block);
    bool rises = (*thread->pending += size) > thread->headroom;
    if (!(++cell->allocations & CLOSED_CHECK_MASK) || rises)
        return settle_and_leave(thread, block);
    thread_leave(thread);
    return block;
}

static NOINLINE uintptr_t put_any_block(struct thread *thread, struct cell *cell, uintptr_t block,
                                        size_t size, uint32_t site) {
    struct taken stale;
    if (unlikely(!blocks_put(arch_data_address(block), size, site, &stale)))
        return drop_and_leave(thread, block);
    if (unlikely(block == thread->last_unrecorded))
        blocks_drop_unrecorded(arch_data_address(block));
    struct cell *freed_unseen =
        unlikely(image_owns(stale.site)) ? cell_for(thread, stale.site) : NULL;
    if (freed_unseen)
        count_free(thread, freed_unseen, 0, stale.size);
    return count_allocation(thread, cell, block, size);
}

ALWAYS_INLINE uintptr_t put_block(struct thread *thread, struct cell *cell, uintptr_t block,
                                  size_t size, uint32_t site) {
    if (likely(blocks_put_common(arch_data_address(block), size, site, allocator.may_free_unseen)))
        return count_allocation(thread, cell, block, size);
    return put_any_block(thread, cell, block, size, site);
}

/* In `hook`: the thread has been entered, and its memos searched. As an argument of its own, that
 * would go on the stack, and the call could not be a jump. */
#define SEARCHED (1u << 16)

static uintptr_t walk_and_put(uintptr_t block, size_t size, unsigned hook, uintptr_t ra,
                              uintptr_t sp, uintptr_t fp);

ALWAYS_INLINE uintptr_t put_at(struct thread *thread, struct sighting found, uintptr_t block,
                               size_t size, unsigned hook, const struct caller *caller) {
    bool searched = hook & SEARCHED;
    hook &= ~SEARCHED;
    if (unlikely(found.is_nested)) {
        bad_frees_allow(thread->last_unrecorded = block);
        thread_leave(thread);
        return block;
    }
    struct cell *cell = likely(found.site) ? cell_for(thread, found.site) : NULL;
    if (thread_is_stale(thread)) {
        thread_leave(thread);
        return walk_and_put(block, size, hook, caller->ra, caller->sp, caller->fp);
    }
    if (unlikely(!cell))
        return drop_and_leave(thread, block);
    if (!found.is_pythons && searched && cell->allocations % MEMO_AFTER == MEMO_AFTER - 1)
        memos_add(&thread->memos, &thread->walker, hook, found.site, cell);
    return put_block(thread, cell, block, size, found.site);
}

static NOINLINE uintptr_t walk_and_put(uintptr_t block, size_t size, unsigned hook, uintptr_t ra,
                                       uintptr_t sp, uintptr_t fp) {
    struct thread *thread = hook & SEARCHED ? own_thread : thread_enter();
    if (!thread)
        return block;
    struct caller caller = {ra, sp, fp};
    blocks_prefetch(arch_data_address(block));
    struct sighting found = site_seek_inline(thread, &caller, hook & ~SEARCHED);
    return put_at(thread, found, block, size, hook, &caller);
}

/* In a Python process this is the common path, so it does without the large frame of a walk. */
static NOINLINE uintptr_t seek_and_put(uintptr_t block, size_t size, enum hook hook, uintptr_t ra,
                                       uintptr_t sp, uintptr_t fp) {
    struct thread *thread = own_thread;
    struct caller caller = {ra, sp, fp};
    blocks_prefetch(arch_data_address(block));
    struct sighting found = python_sites_seek(thread, &caller, hook);
    return put_at(thread, found, block, size, hook | SEARCHED, &caller);
}

ALWAYS_INLINE uintptr_t account_for_block(uintptr_t block, size_t size, enum hook hook,
                                          struct caller caller) {
    struct thread *thread = thread_enter_if_ready();
    const struct memo *memo = likely(thread) ? memos_find(&thread->memos, caller, hook) : NULL;
    if (likely(memo))
        return put_block(thread, memo->cell, block, size, memo->site);
    if (thread && PEEK(modules_interpreter))
        return seek_and_put(block, size, hook, caller.ra, caller.sp, caller.fp);
    return walk_and_put(block, size, hook | (thread ? SEARCHED : 0), caller.ra, caller.sp,
                        caller.fp);
}

NOINLINE uintptr_t heap_allocated(uintptr_t block, size_t size, enum hook hook, uintptr_t ra,
                                  uintptr_t sp, uintptr_t fp) {
    return account_for_block(block, size, hook, (struct caller){ra, sp, fp});
}

uintptr_t heap_allocated_large(uintptr_t block, size_t size, enum hook hook, uintptr_t ra,
                               uintptr_t sp, uintptr_t fp) {
    heap_allocated(block, size, hook, ra, sp, fp);
    scrub_large(block, size, false);
    return block;
}

static NOINLINE uintptr_t scrub_any_block(uintptr_t block, size_t size, enum hook hook,
                                          uintptr_t ra, uintptr_t sp, uintptr_t fp) {
    heap_allocated(block, size, hook, ra, sp, fp);
    if (size > SCRUB_SMALL_BYTES)
        scrub_large(block, size, true);
    else
        scrub_range((struct range){block, block + size});
    return block;
}

uintptr_t heap_allocated_raw(uintptr_t block, size_t size, enum hook hook, uintptr_t ra,
                             uintptr_t sp, uintptr_t fp) {
    if (unlikely(!scrub_small(block, size)))
        return scrub_any_block(block, size, hook, ra, sp, fp);
    return account_for_block(block, size, hook, (struct caller){ra, sp, fp});
}

/* In place of a hook: whatever has freed the block, it is no mismatch. */
#define ANY_FAMILY HOOK_COUNT

static NOINLINE void account_for_any_free(uintptr_t start, struct taken taken, enum hook hook) {
    if (hook != ANY_FAMILY && site_bars(taken.site) & family_of(hook))
        bad_frees_mismatch(start, taken, hook);
    struct thread *thread = image_owns(taken.site) ? thread_enter() : NULL;
    if (!thread)
        return;
    struct cell *cell = cell_for(thread, taken.site);
    if (cell)
        cell->barred = site_bars(taken.site);
    if (cell && count_free(thread, cell, start, taken.size))
        settle(thread);
    else if (!cell && !thread_is_stale(thread))
        channel_count_dropped();
    thread_leave(thread);
}

/* An inherited site, or none, is beyond the thread's cells. */
ALWAYS_INLINE void account_for_free(uintptr_t start, struct taken taken, enum hook hook) {
    struct thread *thread = thread_enter_if_ready();
    struct cell *cell = likely(thread) ? cell_known(thread, taken.site) : NULL;
    if (hook != ANY_FAMILY && likely(cell) && unlikely(cell->barred & family_of(hook)))
        cell = NULL;
    if (likely(cell) && count_free(thread, cell, start, taken.size)) {
        settle_and_leave(thread, 0);
        return;
    }
    if (likely(thread))
        thread_leave(thread);
    if (unlikely(!cell))
        account_for_any_free(start, taken, hook);
}

void heap_freed(uintptr_t block, struct taken taken) {
    account_for_free(arch_data_address(block), taken, ANY_FAMILY);
}

/* The empty assembly has the tag kept across the call, and not its two parts. */
#define FREE_WITH(name, hook)                                                                   \
    CALLS_ALLOCATOR uintptr_t heap_##name##_common(uintptr_t block, void *free, uint32_t tag) { \
        ((void (*)(uintptr_t))free)(block);                                                     \
        __asm__ volatile("" : "+r"(tag));                                                       \
        account_for_free(arch_data_address(block), blocks_taken_common(tag), hook);             \
        return 0;                                                                               \
    }                                                                                           \
    CALLS_ALLOCATOR uintptr_t heap_##name##_any(uintptr_t block, void *free, uintptr_t ra,      \
                                                uintptr_t sp) {                                 \
        struct taken taken = heap_take_any(block, hook, ra, sp);                                \
        ((void (*)(uintptr_t))free)(block);                                                     \
        account_for_free(arch_data_address(block), taken, hook);                                \
        return 0;                                                                               \
    }
FREE_WITH(free, HOOK_free)
FREE_WITH(delete, HOOK__ZdlPv)
FREE_WITH(delete_array, HOOK__ZdaPv)

static bool free_block(const struct block *block, void *unused) {
    (void)unused;
    if (PEEK(heap_mode) == HEAP_SAMPLED)
        sampling_freed(block->start, sampling_take(block->start));
    else
        heap_freed(block->start, blocks_take(block->start));
    return true;
}

void heap_free_all(struct range range) {
    blocks_each(range, free_block, NULL);
}

bool heap_free_watched(uintptr_t block) {
    bool is_sampled = PEEK(heap_mode) == HEAP_SAMPLED;
    if (is_sampled)
        sampling_freed(block, sampling_take(block));
    else if (heap_is_watched(block))
        mappings_release_chunk(arch_data_address(block));
    return is_sampled;
}

static COLD void wait_for_scan(void) {
    for (int round = 0; round < 20000 && LOAD(heap_moves_paused) && image->scanning; round++)
        sys_sleep_us(100);
}

struct move heap_move_begin(uintptr_t block, enum hook hook, uintptr_t ra, uintptr_t sp) {
    struct move move = {.block = arch_data_address(block), .thread = block ? own_thread : NULL};
    if (block && unlikely(!move.thread) && (move.thread = thread_enter()))
        thread_leave(move.thread);
    if (move.thread) {
        if (unlikely(PEEK(heap_moves_paused)) && !move.thread->moving)
            wait_for_scan();
        POKE(move.thread->moving, move.thread->moving + 1);
        SIGNAL_FENCE();
        uint8_t mode = PEEK(heap_mode);
        if (unlikely(mode == HEAP_SAMPLED)) {
            move.taken = sampling_take(block);
        } else if (likely(!mode) || !heap_free_watched(block)) {
            move.taken = heap_take(block, hook, ra, sp);
            if (unlikely(site_bars(move.taken.site) & FAMILY_MALLOC))
                bad_frees_mismatch(block, move.taken, hook);
        }
    }
    return move;
}

static void end_sampled_move(const struct move *move, uintptr_t result, size_t size, bool freed,
                             enum hook hook, struct caller caller) {
    if (result || freed)
        sampling_freed(move->block, move->taken);
    else
        sampling_put_back(move->block, move->taken);
    if (result && !sampling_passes_over(size))
        sampling_put(result, size, hook, caller.ra, caller.sp, caller.fp);
}

void heap_move_end(const struct move *move, uintptr_t result, size_t size, bool freed,
                   enum hook hook, struct caller caller) {
    struct taken stale;
    if (unlikely(PEEK(heap_mode) == HEAP_SAMPLED)) {
        end_sampled_move(move, result, size, freed, hook, caller);
    } else {
        if (result || freed)
            heap_freed(move->block, move->taken);
        else if (move->taken.site)
            blocks_put(move->block, move->taken.size, move->taken.site, &stale);
        if (result)
            heap_allocated(result, size, hook, caller.ra, caller.sp, caller.fp);
    }
    SIGNAL_FENCE();
    if (move->thread)
        POKE(move->thread->moving, move->thread->moving - 1);
    if (unlikely(!result) && size > move->taken.size)
        refusals_note(size - move->taken.size);
}
