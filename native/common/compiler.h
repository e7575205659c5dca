/* Shorthands for compiler built-ins. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "old_headers.h"

#define likely(x) __builtin_expect(!!(x), 1)
#define unlikely(x) __builtin_expect(!!(x), 0)
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
#define COLD __attribute__((noinline, cold))
/* -fvisibility leaves out what is only declared, which then costs one more step to reach. */
#define HIDDEN __attribute__((visibility("hidden")))
/* For a large, zeroed variable of the agent's that is used seldom or in part. They are linked last,
 * so that the small ones share a page or two, which is all that an exec or a fork faults in. */
#define SPARSE __attribute__((section(".bss.sparse")))
/* i386 aligns a 64-bit member to 4 bytes, which an atomic access cannot count on. */
#define WIDE_ALIGNED __attribute__((aligned(8)))

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define ALIGN_DOWN(x, unit) ((x) & ~((__typeof__(x))(unit) - 1))
#define ALIGN_UP(x, unit) ALIGN_DOWN((x) + (unit) - 1, unit)

#define SIGNAL_BIT(signal) (1ull << ((signal) - 1) % 64)

#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
/* These two take what is wider than a word in halves: a whole access may cost a call into the
 * kernel's helpers, and counters and hints can bear a moment's tear. */
#define IS_WIDE(place) (sizeof(place) > sizeof(long))
#define IN_HALVES(place) (*(volatile __typeof__(place) *)&(place))
#define PEEK(place)                                         \
    __builtin_choose_expr(IS_WIDE(place), IN_HALVES(place), \
                          __atomic_load_n(&(place), __ATOMIC_RELAXED))
#define POKE(place, value)                                                    \
    __builtin_choose_expr(IS_WIDE(place), (void)(IN_HALVES(place) = (value)), \
                          __atomic_store_n(&(place), value, __ATOMIC_RELAXED))
#define FETCH_ADD(place, value) __atomic_fetch_add(&(place), value, __ATOMIC_SEQ_CST)
#define SWAP_IF(place, expected, value) __sync_bool_compare_and_swap(&(place), expected, value)
#define FENCE() __atomic_thread_fence(__ATOMIC_SEQ_CST)
/* Orders this thread's accesses against its own signal handlers. */
#define SIGNAL_FENCE() __atomic_signal_fence(__ATOMIC_SEQ_CST)

/* One step of a 64-bit hash. For a fixed `value` it is a bijection, so it loses no state. */
ALWAYS_INLINE uint64_t hash_step(uint64_t hash, uint64_t value) {
    hash = (hash ^ value) * 0x9e3779b97f4a7c15u;
    return hash ^ (hash >> 32);
}

static inline uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++)
        hash = hash_step(hash, ((const uint8_t *)bytes)[i]);
    return hash;
}
