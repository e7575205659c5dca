#include "sampling.h"

#include "heap.h"
#include "seeking.h"

/* A sample stands for a fractional count of blocks. That is rounded at random, and its free must
 * know which way: by a mark in the table, which no scan uses here, and by this bit once taken. */
#define ROUNDED_UP (1u << SITE_BITS)
#define ROUNDED_UP_MARK (1u << MARK_SHIFT)

uint32_t sampling_mean;
__thread uint64_t sampling_state __attribute__((tls_model("initial-exec")));

static size_t bytes_for(struct taken sample) {
    return MAX(sample.size, sampling_mean);
}

static size_t blocks_for(struct taken sample) {
    return bytes_for(sample) / sample.size + !!(sample.site & ROUNDED_UP);
}

static bool put(uintptr_t start, struct taken sample) {
    struct taken stale;
    struct block block;
    if (!blocks_put(start, sample.size, sample.site & ~ROUNDED_UP, &stale))
        return false;
    if (sample.site & ROUNDED_UP && blocks_starting_at(start, &block))
        *block.tag |= ROUNDED_UP_MARK;
    heap_watch(start, 1);
    return true;
}

void sampling_put_back(uintptr_t block, struct taken taken) {
    if (taken.site)
        put(arch_data_address(block), taken);
}

struct taken sampling_take(uintptr_t address) {
    uintptr_t start = arch_data_address(address);
    struct block block;
    if (!heap_is_watched(start) || !blocks_starting_at(start, &block))
        return (struct taken){0, 0};
    uint32_t tag = *block.tag;
    POKE(*block.tag, 0);
    heap_watch(start, -1);
    return (struct taken){block.size, tag >> SITE_SHIFT | (tag & ROUNDED_UP_MARK ? ROUNDED_UP : 0)};
}

/* The generator moves at every allocation, so this is the same only until the thread's next. */
static uintptr_t as_last_block(uintptr_t block) {
    return block ^ sampling_state;
}

void sampling_freed(uintptr_t block, struct taken taken) {
    uint32_t site = taken.site & ~ROUNDED_UP;
    struct thread *thread = image_owns(site) ? thread_enter() : NULL;
    if (!thread)
        return;
    struct cell *cell = cell_for(thread, site);
    if (cell) {
        cell->temporary += thread->last_block == as_last_block(block) ? blocks_for(taken) : 0;
        heap_count(thread, cell, -(int64_t)blocks_for(taken), -(int64_t)bytes_for(taken));
    }
    thread_leave(thread);
}

static void seed(void) {
    static uint32_t threads_seeded;
    uint64_t hash = hash_step(sys_now_ns(), SYS(getpid));
    sampling_state = hash_step(hash_step(hash, FETCH_ADD(threads_seeded, 1)), (uintptr_t)&hash) | 1;
}

uintptr_t sampling_put(uintptr_t block, size_t size, enum hook hook, uintptr_t ra, uintptr_t sp,
                       uintptr_t fp) {
    if (!sampling_state) {
        seed();
        if (sampling_passes_over(size))
            return block;
    }
    sampling_freed(block, sampling_take(block)); /* one that was freed unseen */
    struct thread *thread = thread_enter();
    if (!thread)
        return block;
    struct sighting found = site_seek(thread, &(struct caller){ra, sp, fp}, hook);
    struct taken sample = {size, found.site};
    struct cell *cell = sample.site ? cell_for(thread, sample.site) : NULL;
    if (hash_step(sampling_state, 1) % size < bytes_for(sample) % size)
        sample.site |= ROUNDED_UP;
    if (cell && put(arch_data_address(block), sample)) {
        cell->allocations += blocks_for(sample);
        cell->allocated_bytes += bytes_for(sample);
        thread->last_block = as_last_block(block);
        heap_count(thread, cell, blocks_for(sample), bytes_for(sample));
    } else if (!found.is_nested && !thread_is_stale(thread)) {
        channel_count_dropped();
    }
    thread_leave(thread);
    return block;
}
