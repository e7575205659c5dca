/* Accounting for blocks. A block leaves the table before the real free and enters it after the real
 * allocation, so it is there only while its address cannot be handed out again.
 *
 * Safe in a signal handler, after fork and under threads. */
#pragma once

#include "allocators.h"
#include "bad_frees.h"
#include "blocks.h"
#include "image/watch.h"
#include "walk.h"

/* Returns `block`, so that a hook can end with it. */
uintptr_t heap_allocated(uintptr_t block, size_t size, enum hook hook, uintptr_t ra, uintptr_t sp,
                         uintptr_t fp);

/* The same for a block that is handed out uninitialised, which is scrubbed too. */
uintptr_t heap_allocated_raw(uintptr_t block, size_t size, enum hook hook, uintptr_t ra,
                             uintptr_t sp, uintptr_t fp);

/* The same for a block of more than SCRUB_SMALL_BYTES that the allocator has filled. */
uintptr_t heap_allocated_large(uintptr_t block, size_t size, enum hook hook, uintptr_t ra,
                               uintptr_t sp, uintptr_t fp);

ALWAYS_INLINE struct taken heap_take_any(uintptr_t block, enum hook hook, uintptr_t ra,
                                         uintptr_t sp) {
    struct taken taken = blocks_take(arch_data_address(block));
    if (unlikely(!taken.site))
        bad_frees_judge(block, hook, ra, sp);
    return taken;
}

/* Takes out the block that `hook` has been given, and judges the address if there is none. A free
 * is counted after the real one, so that the wait for the block's slot overlaps it. */
ALWAYS_INLINE struct taken heap_take(uintptr_t block, enum hook hook, uintptr_t ra, uintptr_t sp) {
    uint32_t tag = blocks_take_common(arch_data_address(block));
    return likely(tag) ? blocks_taken_common(tag) : heap_take_any(block, hook, ra, sp);
}

void heap_freed(uintptr_t block, struct taken taken);

/* Both of those, around a call of `free`, for free itself, for delete and for delete[]. They are
 * the busiest, and need few registers this way. */
#define DECLARE_FREE(name)                                                                \
    uintptr_t heap_##name##_common(uintptr_t block, void *free, uint32_t tag);            \
    uintptr_t heap_##name##_any(uintptr_t block, void *free, uintptr_t ra, uintptr_t sp); \
    ALWAYS_INLINE uintptr_t heap_##name##_with(uintptr_t block, void *free, uintptr_t ra, \
                                               uintptr_t sp) {                            \
        uint32_t tag = blocks_take_common(arch_data_address(block));                      \
        return likely(tag) ? heap_##name##_common(block, free, tag)                       \
                           : heap_##name##_any(block, free, ra, sp);                      \
    }
DECLARE_FREE(free)
DECLARE_FREE(delete)
DECLARE_FREE(delete_array)

/* Counts every block that starts in `range` as freed. */
void heap_free_all(struct range range);

/* Call before the real free unless the mode is plain. Returns whether that is all there is to do.
 */
bool heap_free_watched(uintptr_t block);

/* Changes a cell's live blocks and bytes, and with them the process's. */
struct thread;
void heap_count(struct thread *thread, struct cell *cell, int64_t blocks, int64_t bytes);

/* Call when an image begins other than by a fork. `sample_bytes` is 0 to record every block. */
void heap_begin(uint32_t sample_bytes);

/* Empties the tables and gives their memory back. Call with the other threads stopped. */
void heap_forget(void);

/* A resize, from before the real call to after it. */
struct move {
    uintptr_t block;
    struct taken taken;
    struct thread *thread;
};

struct move heap_move_begin(uintptr_t block, enum hook hook, uintptr_t ra, uintptr_t sp);

/* `result` is the new block, or 0; then `freed` says whether the old one went all the same. */
void heap_move_end(const struct move *move, uintptr_t result, size_t size, bool freed,
                   enum hook hook, struct caller caller);

/* While set, resizes wait to begin, so that a scan can find a moment without any. */
extern uint32_t heap_moves_paused;
