/* The part of arch.h that x86-64 and i386 have in common. */
#pragma once

#include "cfi.h"

ALWAYS_INLINE uintptr_t arch_code_address(uintptr_t return_address) {
    return return_address;
}

ALWAYS_INLINE uintptr_t arch_data_address(uintptr_t pointer) {
    return pointer;
}

/* Fixed here, which shortens the chain of loads in a walk. */
ALWAYS_INLINE int32_t arch_return_offset(int32_t from_rule) {
    (void)from_rule;
    return -(int32_t)sizeof(uintptr_t);
}

/* Makes code that has been written visible to the instruction cache. */
static inline void arch_publish_code(uintptr_t address, size_t size) {
    (void)address;
    (void)size;
}

/* Whether signal handlers return to code without usable rules. Here glibc's trampoline has them,
 * and unwind/libc_frames.c has those of the others. */
#define ARCH_HAS_BARE_TRAMPOLINE 0

static inline bool arch_is_signal_return(uintptr_t readable_code) {
    (void)readable_code;
    return false;
}

static inline bool arch_step_signal_frame(struct registers *registers, struct word_reader *memory) {
    (void)registers;
    (void)memory;
    return false;
}
