/* Most boards have no counter that a program may read, so this name is no clock source's. */
#pragma once

#include <stdint.h>

#define TICKS_CLOCK_SOURCE "(none)"

static inline uint64_t ticks_now(void) {
    return 0;
}
