#include "heap.h"

#include "sites.h"

/* How far one thread may be ahead of, or behind, the process's total. */
#define BATCH_BYTES (128 << 10)
/* Every so many allocations at a site, look whether anybody is still reading. */
#define CLOSED_CHECK_MASK 0xfff

uint32_t heap_moves_paused;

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
}

ALWAYS_INLINE void count_free(struct thread *thread, uintptr_t block, struct taken taken) {
    struct cell *cell = cell_for(thread, taken.site);
    if (unlikely(!cell)) {
        channel_count_dropped();
        return;
    }
    cell->live_blocks--;
    cell->live_bytes -= taken.size;
    cell->temporary += block == thread->last_block;
    if (unlikely((*thread->pending -= taken.size) < -BATCH_BYTES))
        settle(thread);
}

static COLD void count_unseen_free(struct thread *thread, struct taken stale) {
    if (image_owns(stale.site))
        count_free(thread, 0, stale);
}

ALWAYS_INLINE void count_allocation(struct thread *thread, uintptr_t block, size_t size,
                                    const struct frame *top, enum hook hook) {
    uint32_t site = site_for(thread, top, hook);
    struct cell *cell = likely(site) ? cell_for(thread, site) : NULL;
    struct taken stale;
    if (unlikely(!cell || !blocks_put(block, size, site, &stale))) {
        channel_count_dropped();
        return;
    }
    cell->allocated_bytes += size;
    cell->live_blocks++;
    cell->live_bytes += size;
    if (unlikely(!(++cell->allocations & CLOSED_CHECK_MASK)) && PEEK(segment->closed))
        image_stop_recording();
    if (unlikely(stale.site))
        count_unseen_free(thread, stale);
    thread->last_block = block;
    if ((*thread->pending += size) > thread->headroom)
        settle(thread);
}

uintptr_t heap_allocated(uintptr_t block, size_t size, enum hook hook, uintptr_t ra, uintptr_t sp,
                         uintptr_t fp) {
    struct thread *thread = thread_enter();
    if (unlikely(!thread))
        return block;
    struct caller caller = {ra, sp, fp};
    const struct frame *top = walk(&thread->walker, &caller);
    if (likely(top))
        count_allocation(thread, arch_data_address(block), size, top, hook);
    thread_leave(thread);
    return block;
}

ALWAYS_INLINE void account_for_free(uintptr_t block, struct taken taken) {
    struct thread *thread = image_owns(taken.site) ? thread_enter() : NULL;
    if (thread) {
        count_free(thread, block, taken);
        thread_leave(thread);
    }
}

void heap_freed(uintptr_t block) {
    block = arch_data_address(block);
    account_for_free(block, blocks_take(block));
}

static COLD void wait_for_scan(void) {
    for (int round = 0; round < 20000 && LOAD(heap_moves_paused) && image->scanning; round++)
        sys_sleep_us(100);
}

struct move heap_move_begin(uintptr_t block) {
    struct move move = {.block = arch_data_address(block), .thread = block ? own_thread : NULL};
    if (block && unlikely(!move.thread) && (move.thread = thread_enter()))
        thread_leave(move.thread);
    if (move.thread) {
        if (unlikely(PEEK(heap_moves_paused)) && !move.thread->moving)
            wait_for_scan();
        POKE(move.thread->moving, move.thread->moving + 1);
        SIGNAL_FENCE();
        move.taken = blocks_take(move.block);
    }
    return move;
}

void heap_move_end(const struct move *move, uintptr_t result, size_t size, bool freed,
                   enum hook hook, struct caller caller) {
    struct taken stale;
    if (result || freed)
        account_for_free(move->block, move->taken);
    else if (move->taken.site)
        blocks_put(move->block, move->taken.size, move->taken.site, &stale);
    if (result)
        heap_allocated(result, size, hook, caller.ra, caller.sp, caller.fp);
    SIGNAL_FENCE();
    if (move->thread)
        POKE(move->thread->moving, move->thread->moving - 1);
}
