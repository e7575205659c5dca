#include "crc32.h"

#include <string.h>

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

uint32_t crc32_update(uint32_t crc, const void *bytes, size_t size) {
    if (!tables[0][1])
        fill_tables();
    const uint8_t *at = bytes;
    crc = ~crc;
    for (; size >= 8; size -= 8, at += 8) {
        uint64_t word;
        memcpy(&word, at, 8);
        word ^= crc;
        crc = 0;
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++)
            crc ^= tables[7 - i][word >> 8 * i & 0xff];
    }
    while (size--)
        crc = crc >> 8 ^ tables[0][(crc ^ *at++) & 0xff];
    return ~crc;
}
