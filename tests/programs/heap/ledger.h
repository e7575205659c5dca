/* For programs that go through a whole interface. They print the size of each block that they lose,
 * so the test needs no list of its own. `n` is a size that no other line has. */
#pragma once

#include "common.h"

APART void lost(void *block, size_t size) {
    CHECK(block);
    dprintf(1, "%zu\n", size);
}

#define LOSE_SIZED(call, size)                 \
    do {                                       \
        const size_t n = 8 + 2 * __LINE__;     \
        lost((void *)(call), ((void)n, size)); \
    } while (0)
#define LOSE(call) LOSE_SIZED(call, n)

/* Many, so that a block whose free went unseen is not simply replaced by the next. */
#define PAIR(allocate, release)                 \
    do {                                        \
        const size_t n = 8 + 2 * __LINE__;      \
        void *blocks[16];                       \
        for (int i = 0; i < 16; i++)            \
            CHECK((blocks[i] = use(allocate))); \
        for (int i = 0; i < 16; i++) {          \
            void *p = blocks[i];                \
            blocks[i] = NULL;                   \
            release;                            \
        }                                       \
    } while (0)

/* A string whose copy takes `size` bytes. */
APART const char *text_of(size_t size) {
    static char text[2000];
    memset(text, 'x', size);
    text[size - 1] = 0;
    return text;
}
