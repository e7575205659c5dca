/* The part of machine.h that x86-64 and i386 have in common. */
#pragma once

#include "compiler.h"

static inline uintptr_t machine_code_address(uintptr_t return_address) {
    return return_address;
}

/* Whether these eight bytes end with a call. */
static inline bool machine_ends_with_call(const uint8_t code[8]) {
    for (int length = 2; length <= 7; length++) {
        unsigned operand = code[9 - length], mode = operand >> 6, base = operand & 7;
        int wanted = 2 + (mode != 3 && base == 4) + (mode == 1) + 4 * (mode == 2) +
                     4 * (mode == 0 && base == 5);
        if (code[8 - length] == 0xff && (operand & 0x38) == 0x10 && length == wanted)
            return true;
    }
    return code[3] == 0xe8;
}
