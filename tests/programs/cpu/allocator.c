/* As a library, a slow malloc of its own. With -DPROGRAM, its user, which works when told to. */
#include "work.h"

#ifdef PROGRAM
KEPT static void build_index(void) {
    FOR_CPU_MS(150) free(malloc(16));
}

int main(void) {
    await_input();
    build_index();
    await_input();
    return 0;
}
#else
static _Alignas(16) char arena[1 << 24];
static size_t used, last;

KEPT void find_free_chunk(void) {
    REPEAT(100000) STAY();
}

void *malloc(size_t size) {
    find_free_chunk();
    last = used;
    used += (size + 15) / 16 * 16;
    return arena + last;
}

void free(void *block) {
    if (block == arena + last)
        used = last;
}
#endif
