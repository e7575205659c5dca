/* Picks the largest of many amounts without sorting: all above some power of two, and of those just
 * under it as many as there is room for. Each is offered, and then asked for in a second pass. */
#pragma once

#include "base/support.h"

struct quota {
    size_t by_bits[65];
    int least_bits;
    size_t room_at_least_bits;
};

static inline int quota_bits(uint64_t amount) {
    return amount ? 64 - __builtin_clzll(amount) : 0;
}

static inline void quota_offer(struct quota *quota, uint64_t amount) {
    quota->by_bits[quota_bits(amount)]++;
}

static inline void quota_share_out(struct quota *quota, size_t room) {
    int bits = 64;
    for (; bits > 1 && quota->by_bits[bits] <= room; bits--)
        room -= quota->by_bits[bits];
    quota->least_bits = bits;
    quota->room_at_least_bits = room;
}

/* An amount of 0 is never taken. */
static inline bool quota_take(struct quota *quota, uint64_t amount) {
    int bits = quota_bits(amount);
    if (bits != quota->least_bits || !quota->room_at_least_bits)
        return bits > quota->least_bits;
    quota->room_at_least_bits--;
    return true;
}
