#include "common.h"

#define MIB (1 << 20)

APART void holed(void) {
    CHECK(munmap(map(10 * MIB) + 4 * MIB, 3 * MIB) == 0);
}

APART void moved(void) {
    char *pages = mremap(map(MIB), MIB, 5 * MIB, MREMAP_MAYMOVE);
    CHECK(pages != MAP_FAILED);
    CHECK(mremap(pages, 5 * MIB, SIZE_MAX / 4, 0) == MAP_FAILED);
}

APART void by_break(void) {
    CHECK(sbrk(3 * MIB) != (void *)-1 && sbrk(-MIB) != (void *)-1);
}

APART void touched(void) {
    for (int i = 0; i < 4; i++) {
        memset(map(8 * MIB), 1, 8 * MIB);
        usleep(60000);
    }
}

int main(void) {
    free(use(malloc(1001)));
    munmap(map(MIB), MIB);
    holed();
    moved();
    by_break();
    touched();
}
