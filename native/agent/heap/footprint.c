#include "footprint.h"

/* Each MiB costs a region. A pointer that far into a block could only make it `possible`. */
#define LONGEST_RANGE (1u << 30)
#define NOTHING                                               \
    {                                                         \
        .limit = {INT32_MAX, INT32_MAX, INT32_MAX, INT32_MAX} \
    }

struct enclosure footprint_enclosures[2] = {NOTHING, NOTHING};

/* What the enclosures are made from. `lowest` is complemented, so that both start at 0 and rise. */
static struct bounds {
    uint32_t lowest, highest;
} bounds[2];

static bool raise_to(uint32_t *place, uint32_t value) {
    for (uint32_t before; (before = LOAD(*place)) < value;)
        if (SWAP_IF(*place, before, value))
            return true;
    return false;
}

/* One is for the area of mmap, where the agent is too, and one for the rest. Of two threads that
 * widen it at once, one may write older bounds last, so each looks again afterwards. */
static void enclose(uintptr_t first, uintptr_t last) {
    unsigned which = first > (uintptr_t)bounds / 8 * 7;
    struct bounds *own = &bounds[which], seen;
    bool is_lower = raise_to(&own->lowest, ~(uint32_t)(first >> FOOTPRINT_SHIFT));
    if (!raise_to(&own->highest, last >> FOOTPRINT_SHIFT) && !is_lower)
        return;
    do {
        seen = (struct bounds){LOAD(own->lowest), LOAD(own->highest)};
        uint32_t bias = INT32_MAX - seen.highest;
        for (unsigned lane = 0; lane < 4; lane++) {
            POKE(footprint_enclosures[which].limit[lane], ~seen.lowest + bias - 1);
            POKE(footprint_enclosures[which].bias[lane], bias);
        }
        FENCE();
    } while (seen.lowest != LOAD(own->lowest) || seen.highest != LOAD(own->highest));
}

void footprint_add(struct range range) {
    uintptr_t last = range.begin + MIN(range.end - range.begin - 1, LONGEST_RANGE);
    for (uintptr_t at = range.begin, end;; at = end + 1) {
        end = MIN(at | (REGION_BYTES - 1), last);
        uint64_t spans = (blocks_span_bit(end) << 1) - blocks_span_bit(at);
        struct region *region = blocks_make_region(at);
        if (region && ~PEEK(region->footprint) & spans) {
            enclose(at, end);
            __atomic_fetch_or(&region->footprint, spans, __ATOMIC_SEQ_CST);
        }
        if (end == last)
            return;
    }
}
