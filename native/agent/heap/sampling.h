/* --heap-sample. A block is recorded with the probability of its size over the mean, and then
 * counts for the inverse of that, so every sum is an unbiased estimate. Blocks of the mean or more
 * are exact.
 *
 * Safe in a signal handler, after fork and under threads. */
#pragma once

#include "allocators.h"
#include "blocks.h"

extern HIDDEN uint32_t sampling_mean;
/* A multiplicative generator. It stays at 0, which draws every block, until it is seeded. */
extern __thread uint64_t sampling_state __attribute__((tls_model("initial-exec")));

#define SAMPLING_MULTIPLIER 0xf1357aea2e62a9c5u

ALWAYS_INLINE bool sampling_spares(uint64_t state, size_t size) {
    return likely((state >> 32) * sampling_mean >> 32 >= size);
}

ALWAYS_INLINE bool sampling_passes_over(size_t size) {
    return sampling_spares(sampling_state *= SAMPLING_MULTIPLIER, size);
}

/* The same, before the block is made. If it is to be sampled, the draw is left to be made again. */
ALWAYS_INLINE bool sampling_will_pass_over(size_t size) {
    uint64_t state = sampling_state * SAMPLING_MULTIPLIER;
    return sampling_spares(state, size) && (sampling_state = state, true);
}

/* Returns `block`. */
uintptr_t sampling_put(uintptr_t block, size_t size, enum hook hook, uintptr_t ra, uintptr_t sp,
                       uintptr_t fp);

/* What is taken out must be given to one of the other two. */
struct taken sampling_take(uintptr_t block);
void sampling_freed(uintptr_t block, struct taken taken);
void sampling_put_back(uintptr_t block, struct taken taken);
