/* A library with an allocator built in, and with data of its own. Built again with PROGRAM, it is
 * the program that uses it. */
#ifdef PROGRAM
#include "common.h"

void remember(void *block);

int main(void) {
    remember(malloc(2001));
    lose(1001);
}
#else
#include "own_malloc.c"

static void **volatile slot, *volatile remembered;

void *mallocx(size_t size, int flags) {
    return flags ? calloc(1, size) : malloc(size);
}

void remember(void *block) {
    slot = malloc(2002);
    remembered = block;
}
#endif
