/* The counter that the kernel's clock is made from, when its clock source has this name. */
#pragma once

#include <stdint.h>

#define TICKS_CLOCK_SOURCE "arch_sys_counter"

static inline uint64_t ticks_now(void) {
    uint64_t ticks;
    __asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
}
