/* Finds a frame's layout by following its function's code, on paper, along every branch. All work
 * is bounded, and needs about 2 KiB of stack. */
#pragma once

#include "effect.h"

enum certainty {
    PATH_NONE,
    PATH_LIKELY,     /* it ends at a computed jump, which may be a switch or a tail call */
    PATH_PAST_CALLS, /* it is right unless one of those never returns */
    PATH_CERTAIN,
};

/* From `pc` to a return: what the epilogue will restore. */
enum certainty path_to_return(struct ehabi_image *image, uint32_t pc, bool interrupted,
                              struct cfi_row *row);

/* From `start` to `pc`: what the prologue has saved. With `from_sp`, the row counts from sp even if
 * the function goes on to move that by some amount that is not known. */
enum certainty path_from_start(struct ehabi_image *image, uint32_t start, uint32_t pc, bool from_sp,
                               struct cfi_row *row);
