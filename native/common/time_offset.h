/* How far a time namespace has moved CLOCK_MONOTONIC. */
#pragma once

#include "compiler.h"

/* Its first line is "monotonic SECONDS NANOSECONDS", where only the seconds have a sign. */
#define TIME_OFFSETS_FILE "/proc/self/timens_offsets"

/* In nanoseconds, modulo 2^64. */
static inline uint64_t time_offset_parse(const char *text) {
    uint64_t parts[2] = {0};
    bool is_negative = false;
    while (*text > ' ')
        text++;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        for (; *text == ' ' || *text == '-'; text++)
            is_negative |= *text == '-';
        for (; *text >= '0' && *text <= '9'; text++)
            parts[i] = parts[i] * 10 + (*text - '0');
    }
    return (is_negative ? -parts[0] : parts[0]) * 1000000000 + parts[1];
}
