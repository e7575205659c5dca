/* The machine code of one detour: the jump that replaces the start of a function, and beside it a
 * relay to the hook, and the instructions that made way. */
#pragma once

#include "object.h"

#define DETOUR_CODE_BYTES 112

struct detour_code {
    uintptr_t place;    /* given: where `code` is to be */
    uintptr_t original; /* what to call for the function as it was */
    uintptr_t moved;    /* where the instructions that made way now begin */
    struct range jump;  /* the bytes of the function that are replaced */
    uint8_t jump_code[8];
    uint8_t code[DETOUR_CODE_BYTES];
};

/* If `preserver` is not NULL, it is one of stubs.h's, and the hook is reached through it. Returns
 * false if the function's first instructions cannot be moved. */
bool arch_make_detour(struct detour_code *detour, uintptr_t function, const void *hook,
                      const void *preserver);
