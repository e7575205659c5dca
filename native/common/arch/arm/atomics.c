/* ARMv5 has no atomic instructions, so compilers call these. Those of their own libraries may take
 * a lock, which would serve neither between processes nor in a signal handler. These use the
 * kernel's helpers (Documentation/arch/arm/kernel_user_helpers.rst), of which that for 64 bits came
 * with Linux 3.1. */
#include "compiler.h"

#if __ARM_ARCH < 6
#define HIDDEN __attribute__((visibility("hidden")))

#define barrier ((void (*)(void))0xffff0fa0)
#define failed_swap_32 ((int (*)(uint32_t, uint32_t, volatile uint32_t *))0xffff0fc0)
#define failed_swap_64 \
    ((int (*)(const uint64_t *, const uint64_t *, volatile uint64_t *))0xffff0f60)

static bool swap_8(volatile uint64_t *place, uint64_t old, uint64_t value) {
    return !failed_swap_64(&old, &value, place);
}

static bool swap_4(volatile uint32_t *place, uint32_t old, uint32_t value) {
    return !failed_swap_32(old, value, place);
}

/* Part of a word is swapped with the rest of that word, and may fail because of the rest. */
static bool swap_part(volatile void *place, uint32_t mask, uint32_t old, uint32_t value) {
    volatile uint32_t *word = (volatile uint32_t *)ALIGN_DOWN((uintptr_t)place, 4);
    unsigned shift = (uintptr_t)place % 4 * 8;
    uint32_t rest = *word & ~(mask << shift);
    return swap_4(word, rest | old << shift, rest | value << shift);
}

#define swap_2(place, old, value) swap_part(place, 0xffff, old, value)
#define swap_1(place, old, value) swap_part(place, 0xff, old, value)

/* The names are the compiler's own, so they are given as labels. */
#define DEFINE(type, name, ...)                              \
    HIDDEN type own_##name(__VA_ARGS__) __asm__("__" #name); \
    type own_##name(__VA_ARGS__)

#define UPDATE(type, size, name, expression)                               \
    DEFINE(type, name##_##size, volatile type *place, type value) {        \
        for (type old;;)                                                   \
            if (old = *place, swap_##size(place, old, (type)(expression))) \
                return old;                                                \
    }

/* A function of the `__atomic` family also gets a memory order, which it has no use for. */
#define UPDATES(type, size, sync_name, atomic_name, expression) \
    UPDATE(type, size, sync_##sync_name, expression)            \
    UPDATE(type, size, atomic_##atomic_name, expression)

#define FAMILY(type, size)                                                                        \
    UPDATES(type, size, fetch_and_add, fetch_add, old + value)                                    \
    UPDATES(type, size, fetch_and_sub, fetch_sub, old - value)                                    \
    UPDATES(type, size, fetch_and_or, fetch_or, old | value)                                      \
    UPDATES(type, size, fetch_and_and, fetch_and, (old & value))                                  \
    UPDATES(type, size, lock_test_and_set, exchange, value)                                       \
    UPDATE(type, size, atomic_store, value)                                                       \
    DEFINE(type, sync_val_compare_and_swap_##size, volatile type *place, type old, type value) {  \
        for (type now;;) { /* a plain read of 64 bits may be torn, so each is confirmed */        \
            now = *place;                                                                         \
            if (swap_##size(place, now, now == old ? value : now))                                \
                return now;                                                                       \
        }                                                                                         \
    }                                                                                             \
    DEFINE(bool, sync_bool_compare_and_swap_##size, volatile type *place, type old, type value) { \
        return own_sync_val_compare_and_swap_##size(place, old, value) == old;                    \
    }                                                                                             \
    DEFINE(bool, atomic_compare_exchange_##size, volatile type *place, type *old, type value) {   \
        type wanted = *old;                                                                       \
        return (*old = own_sync_val_compare_and_swap_##size(place, wanted, value)) == wanted;     \
    }                                                                                             \
    DEFINE(type, atomic_load_##size, volatile type *place, int order) {                           \
        type value = size == 8 ? own_sync_fetch_and_or_##size(place, 0) : *place;                 \
        if (order != __ATOMIC_RELAXED)                                                            \
            barrier();                                                                            \
        return value;                                                                             \
    }

FAMILY(uint8_t, 1)
FAMILY(uint16_t, 2)
FAMILY(uint32_t, 4)
FAMILY(uint64_t, 8)

DEFINE(void, sync_synchronize, void) {
    barrier();
}
#endif
