/* What --memcheck keeps for each site. A fork child inherits it.
 *
 * Safe in a signal handler, after fork and under threads. */
#pragma once

#include "errors.h"

enum {
    SITE_COUNTED = 1,
    SITE_GUARDED = 2,
    SITE_SPILT = 4, /* one of its blocks has had a damaged zone */
    SITE_TOLD = 8,  /* this and the next two: see marks_told */
};

extern HIDDEN uint8_t *marks_of_sites;

/* The mark for a site at which such a mistake has been reported. */
ALWAYS_INLINE unsigned marks_told(enum error_kind kind) {
    return SITE_TOLD << (kind - ERROR_OVERFLOW);
}

ALWAYS_INLINE bool marks_have(uint32_t site, unsigned mark) {
    return PEEK(marks_of_sites[site]) & mark;
}

/* Returns whether it is new. */
ALWAYS_INLINE bool marks_add(uint32_t site, unsigned mark) {
    return !marks_have(site, mark) &&
           !(__atomic_fetch_or(&marks_of_sites[site], mark, __ATOMIC_RELAXED) & mark);
}
