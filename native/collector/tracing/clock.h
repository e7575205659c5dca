/* Turns the ticks that programs stamp their events with into CLOCK_MONOTONIC.
 *
 * Both are read together at each drain, and a time is found between the two nearest such readings.
 * So it follows NTP, never goes back, and does not depend on when it is asked for. */
#pragma once

#include "base/support.h"

/* Whether programs may read the counter themselves. Otherwise their ticks are nanoseconds. */
bool clock_uses_ticks(void);

/* Call after looking at what has been written, and before converting it. */
void clock_mark(void);

extern struct clock_piece {
    uint64_t ticks, length, ns;
    double rate;
} clock_piece;

uint64_t clock_convert_slowly(uint64_t ticks);

ALWAYS_INLINE uint64_t clock_convert(uint64_t ticks) {
    uint64_t into = ticks - clock_piece.ticks;
    if (unlikely(into >= clock_piece.length))
        return clock_convert_slowly(ticks);
    return clock_piece.ns + (int64_t)((int64_t)into * clock_piece.rate);
}
