// Functions whose names are those of allocation wrappers. Only some of them are.
#include <stdlib.h>

static void *volatile sink;

static void *checked_malloc(size_t size) {
    return malloc(size);
}
static int into_malloc(void **block, size_t size) {
    return !(*block = malloc(size));
}
static void try_malloc(size_t size) {
    sink = malloc(size);
}
static void *one_malloc(void) {
    return malloc(404);
}

int main(void) {
    void *block;
    sink = checked_malloc(101);
    into_malloc(&block, 202);
    try_malloc(303);
    sink = one_malloc();
    sink = NULL;
}
