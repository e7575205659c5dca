/* Frames on 32-bit ARM, which has no `.eh_frame`. The tables of its EHABI hold only at calls, and C
 * is mostly built without them. So where they do not serve, the function's code is read.
 *
 * Only arch/arm defines these. A code address has its
 * lowest bit set for Thumb. No allocation, no lock and no state: safe anywhere. */
#pragma once

#include "cfi.h"

#define EHABI_SEGMENT 0x70000001 /* PT_ARM_EXIDX */

/* One file's code and tables, or else generated code. */
struct ehabi_image {
    bool (*read)(struct ehabi_image *self, uint32_t address, uint16_t *halfword);
    uint32_t index, index_size; /* .ARM.exidx */
    uint32_t entry;
    bool guesses_mode; /* an interrupted pc comes without its lowest bit, as from perf and /proc */
};

/* As cfi_find, but `pc` is a return address unless `interrupted`. `row->function` is not set. */
enum cfi_result ehabi_find(struct ehabi_image *image, uint32_t pc, bool interrupted,
                           struct cfi_row *row);

/* Returns where the function at `pc` makes its first push, or 0. `row` comes from ehabi_find, or
 * zeroed. It is made to count from sp as the prologue leaves it, which serves where the frame
 * pointer's value is not to be had. */
uint32_t ehabi_find_prologue(struct ehabi_image *image, uint32_t pc, bool interrupted,
                             struct cfi_row *row);

/* Whether the return address `pc` is one of the first that `function` comes to. */
bool ehabi_is_in(struct ehabi_image *image, uint32_t pc, uint32_t function);

bool ehabi_follows_call(struct ehabi_image *image, uint32_t pc);

/* If a signal handler returns to `pc`, how far above sp the kernel has saved r0; otherwise 0. */
uint32_t ehabi_signal_offset(struct ehabi_image *image, uint32_t pc);
