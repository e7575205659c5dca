/* Loses a block that has a multiple of 1 GiB inside it, and one that starts at such a multiple.
 * Two more that start at one are kept, in a table that looks like jemalloc's cache. */
#include <stdlib.h>

void *volatile block;
void *volatile table[2][2];

static void *aligned(size_t size) {
    void *start;
    return posix_memalign(&start, 1 << 30, size) ? NULL : start;
}

int main(void) {
    block = malloc(1200 << 20);
    block = aligned(20001);
    block = NULL;
    for (int i = 0; i < 2; i++) {
        table[i][0] = aligned(20002);
        table[i][1] = malloc(64);
    }
    return 0;
}
