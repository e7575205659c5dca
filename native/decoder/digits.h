/* Numbers in decimal. Each function returns the end of what it wrote, and may write up to seven
 * bytes beyond that. */
#pragma once

#include <endian.h>
#include <stdint.h>
#include <string.h>

/* Enough for any call. */
#define DIGITS_ROOM 32

#define ASCII_ZEROS UINT64_C(0x3030303030303030)
#define TEN_TO_THE_8 100000000

/* The eight digits of a value below 10^8, the first in the lowest byte. It is split in two three
 * times, each time in all lanes at once, with a multiplication in place of the division. */
static inline uint64_t eight_digits(uint32_t value) {
    uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32;
    uint64_t hundreds = fours * 10486 >> 20 & 0x7f0000007f;
    uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
    uint64_t tens = twos * 103 >> 10 & 0x000f000f000f000f;
    return tens | (twos - 10 * tens) << 8;
}

static inline char *spell_last(char *at, uint64_t digits, unsigned count) {
    digits = htole64((digits | ASCII_ZEROS) >> 8 * (8 - count));
    memcpy(at, &digits, sizeof digits);
    return at + count;
}

/* "000" to "999". */
extern const char three_digits[1000][4] __attribute__((visibility("hidden")));

/* All three digits of a value below 1,000. */
static inline char *spell_three(char *at, uint32_t value) {
    memcpy(at, three_digits[value], sizeof *three_digits);
    return at + 3;
}

/* All nine digits of a value below 10^9. */
static inline char *spell_nine(char *at, uint32_t value) {
    uint32_t thousands = value / 1000, millions = value / 1000000;
    at = spell_three(spell_three(at, millions), thousands - 1000 * millions);
    return spell_three(at, value - 1000 * thousands);
}

/* At least `width` digits, which is from 1 to 20. */
char *spell_padded(char *at, uint64_t value, unsigned width);

static inline __attribute__((always_inline)) char *spell_unsigned(char *at, uint64_t value) {
    if (value < 1000) {
        unsigned zeros = (value < 10) + (value < 100);
        uint32_t digits;
        memcpy(&digits, three_digits[value], sizeof digits);
        digits = htole32(le32toh(digits) >> 8 * zeros);
        memcpy(at, &digits, sizeof digits);
        return at + 3 - zeros;
    }
    if (value >= TEN_TO_THE_8)
        return spell_padded(at, value, 1);
    uint64_t digits = eight_digits(value);
    return spell_last(at, digits, 8 - __builtin_ctzll(digits) / 8);
}
