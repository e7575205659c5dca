/* The few blocks whose free needs more than the usual: sampled ones, and those that a pool has
 * carved up. A count for each hash of an address tells quickly that a block is none of them.
 *
 * Safe in a signal handler, after fork and under threads. */
#pragma once

#include "arch.h"

#define WATCH_SLOTS (1u << 16)

/* The last two may go together. */
enum heap_mode { HEAP_PLAIN, HEAP_SAMPLED, HEAP_HAS_POOLS, HEAP_CHECKED = 4 };

extern HIDDEN uint8_t heap_mode;
extern HIDDEN uint8_t heap_watched[WATCH_SLOTS];

/* Few blocks are watched, so neighbours may share a count. A cache line then serves 16 KiB. */
ALWAYS_INLINE uint8_t *heap_watch_slot(uintptr_t block) {
    return &heap_watched[block / 256 % WATCH_SLOTS];
}

ALWAYS_INLINE bool heap_is_watched(uintptr_t block) {
    return unlikely(PEEK(*heap_watch_slot(block)));
}

/* `change` is 1 or -1. A count that has reached its limit stays there. */
static inline void heap_watch(uintptr_t block, int change) {
    uint8_t *slot = heap_watch_slot(block), count;
    do
        count = PEEK(*slot);
    while (count != UINT8_MAX && count + change >= 0 && !SWAP_IF(*slot, count, count + change));
}
