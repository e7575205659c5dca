#include "clock.h"

#include <string.h>

#include "base/options.h"
#include "ticks.h"

#define MARKS 4096
#define TRIES 3

struct clock_piece clock_piece;

static struct mark {
    uint64_t ticks, ns;
} marks[MARKS], first;
static uint64_t mark_count;

/* The kernel uses the counter only if it is steady and the same on every CPU. */
bool clock_uses_ticks(void) {
    static char source[32];
    if (!*source && read_file("/sys/devices/system/clocksource/clocksource0/current_clocksource",
                              source, sizeof source) <= 0)
        strcpy(source, "unknown");
    return options.use_ticks && !strcmp(source, TICKS_CLOCK_SOURCE "\n");
}

static struct mark read_both(void) {
    struct mark best = {now_ns(), 0};
    best.ns = best.ticks;
    for (uint64_t tries = 0, least = NEVER; clock_uses_ticks() && tries < TRIES; tries++) {
        uint64_t before = ticks_now(), ns = now_ns(), taken = ticks_now() - before;
        if (taken < least)
            best = (struct mark){before + taken / 2, ns};
        least = MIN(taken, least);
    }
    return best;
}

static const struct mark *mark_at(uint64_t index) {
    return &marks[index % MARKS];
}

void clock_mark(void) {
    struct mark now = read_both();
    const struct mark *last = mark_at(mark_count - 1);
    if (mark_count && now.ticks <= last->ticks) /* a suspend may reset the counter */
        mark_count = clock_piece.length = 0;
    if (!mark_count)
        first = now;
    marks[mark_count++ % MARKS] = now;
}

static double rate_between(const struct mark *from, const struct mark *to) {
    return to->ticks > from->ticks ? (double)(to->ns - from->ns) / (to->ticks - from->ticks) : 0;
}

uint64_t clock_convert_slowly(uint64_t ticks) {
    uint64_t low = mark_count - MIN(mark_count, MARKS), high = mark_count - 1;
    const struct mark *oldest = mark_at(low), *newest = mark_at(high);
    if (ticks >= newest->ticks)
        return newest->ns;
    if (ticks < oldest->ticks) /* the start of a long span */
        return oldest->ns - (uint64_t)MIN((oldest->ticks - ticks) * rate_between(&first, newest),
                                          oldest->ns - first.ns);
    while (high - low > 1) {
        uint64_t middle = (low + high) / 2;
        *(mark_at(middle)->ticks <= ticks ? &low : &high) = middle;
    }
    const struct mark *from = mark_at(low), *to = mark_at(high);
    clock_piece = (struct clock_piece){from->ticks, to->ticks - from->ticks, from->ns,
                                       rate_between(from, to)};
    return clock_convert(ticks);
}
