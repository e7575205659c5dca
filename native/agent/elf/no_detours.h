/* The whole detour_code.c of an architecture that has no detours. An allocator in the executable
 * is then a gap. */
#pragma once

#include "arch/stubs.h"
#include "detour_code.h"

const char arch_preserve_all[1], arch_preserve_but_result[1];

bool arch_make_detour(struct detour_code *detour, uintptr_t function, const void *hook,
                      const void *preserver) {
    (void)detour, (void)function, (void)hook, (void)preserver;
    return false;
}
