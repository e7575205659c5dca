/* Which functions belong together: a block from `new[]` must go to `delete[]`, and so on.
 *
 * That can be told only where all the operators are the C++ runtime's, and hooked. A file may also
 * have hidden operators of its own, which pass for malloc and free. So those two count only in a
 * file that takes operators from another, and in libc.
 *
 * Safe in a signal handler, after fork and under threads. */
#pragma once

#include "allocators.h"
#include "elf/object.h"

enum family { FAMILY_MALLOC = 1, FAMILY_NEW = 2, FAMILY_ARRAY = 4, ALL_FAMILIES = 7 };

ALWAYS_INLINE enum family family_of(enum hook hook) {
    if (hook < HOOK__Znwm || hook >= HOOK_mallocx)
        return FAMILY_MALLOC;
    return hook >= HOOK__ZdaPv || (hook >= HOOK__Znam && hook < HOOK__ZdlPv) ? FAMILY_ARRAY
                                                                             : FAMILY_NEW;
}

/* Whether a call of malloc or free from this frame, as in a site_record, is sure to be just that.
 */
bool families_trust(uint64_t frame);

/* The families that must not free what `hook` allocates from this frame. */
unsigned families_barred(enum hook hook, uint64_t frame);
