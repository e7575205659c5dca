/* Calls each of the malloc family between two marks, and leaks blocks that events point to. */
#include <malloc.h>

#include "common.h"

static void *kept;

static void leak(void) {
    char *block = calloc(1, 1001);
    FORKTAIL_SPAN(app, leak, FT_PTR(block, block), FT_STR(text, block));
    FORKTAIL_EVENT(app, copy, FT_BYTES(pointer, &block, sizeof block));
    block = NULL;
}

int main(void) {
    void *aligned;
    FORKTAIL_EVENT(app, begin);
    free(realloc(malloc(11), 5000));
    free(calloc(3, 12));
    free(memalign(64, 13));
    free(aligned_alloc(128, 256));
    CHECK(!posix_memalign(&aligned, 32, 14));
    free(aligned);
    free(valloc(15));
    free(pvalloc(16));
    free(reallocarray(NULL, 2, 17));
    FORKTAIL_EVENT(app, end);
    kept = malloc(1002);
    leak();
}
