/* What the writer and the reader of packed columns must agree on. docs/internals/packing.md
 * describes the bits. A column is told by what its earlier rows fail to predict, and nothing is
 * carried over from one event to the next. */
#pragma once

#include <stdint.h>

enum packing { PACK_PLAIN, PACK_STEPS, PACK_BENDS, PACK_FOLLOWERS };

#define PACK_COUNT_SHIFT 8
#define PACK_KEYS 256
#define PACK_LEADERS 4096
#define PACK_FOLLOWERS_KEPT 3

/* Zeroed at the start of a column. */
struct trend {
    uint64_t latest; /* of any key */
    struct {
        uint64_t value, step, is_seen;
    } of_key[PACK_KEYS];
};

static inline uint64_t trend_guess(const struct trend *trend, enum packing packing, uint8_t key) {
    if (!trend->of_key[key].is_seen)
        return trend->latest;
    return trend->of_key[key].value + (packing == PACK_BENDS ? trend->of_key[key].step : 0);
}

static inline void trend_learn(struct trend *trend, uint8_t key, uint64_t value) {
    trend->of_key[key].step = trend->of_key[key].is_seen ? value - trend->of_key[key].value : 0;
    trend->of_key[key].is_seen = 1;
    trend->of_key[key].value = trend->latest = value;
}

/* The values that last came after each value, the latest first. Zeroed at the start of a column. */
typedef uint32_t followers[PACK_LEADERS][PACK_FOLLOWERS_KEPT];

/* `rank` is where the value was, from 1, or 0 if it was not there. */
static inline void followers_learn(uint32_t *latest, unsigned rank, uint32_t value) {
    for (unsigned i = PACK_FOLLOWERS_KEPT - 1; i; i--)
        latest[i] = !rank || i < rank ? latest[i - 1] : latest[i];
    latest[0] = value;
}
