/* What the signal frames of x86-64 and i386 have in common. */
#pragma once

#include <cpuid.h>
#include <string.h>

#include "arch/calling.h"

enum { ERESTARTSYS = 512, ERESTARTNOINTR, ERESTARTNOHAND, ERESTART_RESTARTBLOCK = 516 };
enum { LEGACY_BYTES = 512, SOFTWARE_BYTES_AT = 464, HEADER_END = 576, DIRECTION_FLAG = 0x400 };

/* The kernel's struct _fpx_sw_bytes and its marks, which musl's headers lack. */
enum { FIRST_MARK = 0x46505853, LAST_MARK = 0x46505845, MARK_BYTES = 4 };
struct software_bytes {
    uint32_t mark, extended_size;
    uint64_t xstate_bv;
    uint32_t size, padding[7];
};

/* The kernel refuses a frame that is larger than the thread's own, as with AMX it may be. */
static inline size_t bytes_in_use(const struct extra_state *extra) {
    static uint32_t ends[64];
    if (extra->size <= LEGACY_BYTES)
        return LEGACY_BYTES;
    uint64_t in_use;
    memcpy(&in_use, extra->bytes + LEGACY_BYTES, sizeof in_use);
    size_t size = HEADER_END;
    for (unsigned feature = 2; feature < 64; feature++) {
        unsigned length = 0, offset = 0, unused;
        if (!(in_use >> feature & 1))
            continue;
        if (!ends[feature] && __get_cpuid_count(0xd, feature, &length, &offset, &unused, &unused))
            ends[feature] = offset + length;
        size = MAX(size, ends[feature]);
    }
    return MIN(size, extra->size);
}

/* ptrace gives the features that are enabled where a frame has its first mark. */
static inline void add_extra(uint8_t *place, size_t size, const struct extra_state *extra) {
    struct software_bytes marks = {FIRST_MARK, size + MARK_BYTES, 0, size, {0}};
    memcpy(place, extra->bytes, size);
    memcpy(&marks.xstate_bv, place + SOFTWARE_BYTES_AT, sizeof marks.xstate_bv);
    if (size == LEGACY_BYTES)
        memset(&marks, 0, sizeof marks);
    memcpy(place + SOFTWARE_BYTES_AT, &marks, sizeof marks);
    memcpy(place + size, &(uint32_t){LAST_MARK}, MARK_BYTES);
}

static inline bool asks_for_restart(long result) {
    return (-result >= ERESTARTSYS && -result <= ERESTARTNOHAND) ||
           -result == ERESTART_RESTARTBLOCK;
}
