#include "crc32.h"

#include <endian.h>
#include <string.h>

#if __has_include("base/crc_fold.h")
#include "base/crc_fold.h"
#endif

#define POLYNOMIAL 0xedb88320

/* tables[n][b] is the effect of byte b followed by n zeros, so that eight bytes go in one step. */
static uint32_t tables[8][256];

static void fill_tables(void) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int bit = 0; bit < 64; bit++) {
            crc = crc >> 1 ^ (crc & 1 ? POLYNOMIAL : 0);
            tables[bit / 8][byte] = crc;
        }
    }
}

static uint32_t by_table(uint32_t crc, const uint8_t *at, size_t size) {
    for (; size >= 8; size -= 8, at += 8) {
        uint64_t word;
        memcpy(&word, at, 8);
        word = le64toh(word) ^ crc;
        crc = 0;
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++)
            crc ^= tables[7 - i][word >> 8 * i & 0xff];
    }
    while (size--)
        crc = crc >> 8 ^ tables[0][(crc ^ *at++) & 0xff];
    return crc;
}

uint32_t crc32_update(uint32_t crc, const void *bytes, size_t size) {
    const uint8_t *at = bytes;
    if (!tables[0][1])
        fill_tables();
    crc = ~crc;
#ifdef CRC_FOLD_BYTES
    static int can_fold = -1;
    if (can_fold < 0)
        can_fold = crc_can_fold();
    if (can_fold && size >= 2 * CRC_FOLD_BYTES) {
        uint8_t folded[CRC_FOLD_BYTES];
        size_t whole = ALIGN_DOWN(size, CRC_FOLD_BYTES);
        crc_fold(crc, at, whole, folded);
        crc = by_table(0, folded, sizeof folded);
        at += whole;
        size -= whole;
    }
#endif
    return ~by_table(crc, at, size);
}
