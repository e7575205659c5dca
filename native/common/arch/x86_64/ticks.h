/* The counter that the kernel's clock is made from, when its clock source has this name. */
#pragma once

#include <stdint.h>

#define TICKS_CLOCK_SOURCE "tsc"

static inline uint64_t ticks_now(void) {
    return __builtin_ia32_rdtsc();
}
