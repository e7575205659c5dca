/* Accounting for blocks. A block leaves the table before the real free and enters it after the real
 * allocation, so it is there only while its address cannot be handed out again.
 *
 * Safe in a signal handler, after fork and under threads. */
#pragma once

#include "allocators.h"
#include "blocks.h"
#include "unwind/walk.h"

/* Returns `block`, so that a hook can end with it. */
uintptr_t heap_allocated(uintptr_t block, size_t size, enum hook hook, uintptr_t ra, uintptr_t sp,
                         uintptr_t fp);

/* A free is counted after the real one, so that the wait for the block's slot overlaps it. */
ALWAYS_INLINE struct taken heap_take(uintptr_t block) {
    struct taken taken = blocks_take_common(arch_data_address(block));
    return likely(taken.site) ? taken : blocks_take(arch_data_address(block));
}

void heap_freed(uintptr_t block, struct taken taken);

/* A resize, from before the real call to after it. */
struct move {
    uintptr_t block;
    struct taken taken;
    struct thread *thread;
};

struct move heap_move_begin(uintptr_t block);

/* `result` is the new block, or 0; then `freed` says whether the old one went all the same. */
void heap_move_end(const struct move *move, uintptr_t result, size_t size, bool freed,
                   enum hook hook, struct caller caller);

/* While set, resizes wait to begin, so that a scan can find a moment without any. */
extern uint32_t heap_moves_paused;
