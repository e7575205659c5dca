/* Shortens a message by carry-less multiplication, to 64 bytes that have the same CRC-32. */
#pragma once

#include <cpuid.h>
#include <wmmintrin.h>

#include "compiler.h"

#define CRC_FOLD_BYTES 64

static inline bool crc_can_fold(void) {
    unsigned a, b, c, d;
    return __get_cpuid(1, &a, &b, &c, &d) && c & bit_PCLMUL;
}

/* `state` is the CRC's register before the message, and is taken into `folded`. `size` is a
 * multiple of CRC_FOLD_BYTES, and not 0. */
__attribute__((target("pclmul"))) static inline void crc_fold(uint32_t state, const uint8_t *at,
                                                              size_t size, uint8_t *folded) {
    /* x^(512 - 32) and x^(512 + 32) modulo the polynomial, with their bits reflected. */
    const __m128i factors = _mm_set_epi64x(0x1c6e41596, 0x154442bd4);
    const __m128i *next = (const __m128i *)at, *end = next + size / sizeof *next;
    __m128i lanes[4];
    for (int i = 0; i < 4; i++)
        lanes[i] = _mm_loadu_si128(next++);
    lanes[0] ^= _mm_cvtsi32_si128(state);
    while (next < end) {
#pragma GCC unroll 4
        for (int i = 0; i < 4; i++)
            lanes[i] = _mm_clmulepi64_si128(lanes[i], factors, 0x00) ^
                       _mm_clmulepi64_si128(lanes[i], factors, 0x11) ^ _mm_loadu_si128(next++);
    }
    for (int i = 0; i < 4; i++)
        _mm_storeu_si128((__m128i *)folded + i, lanes[i]);
}
