/* Calls only what Rust's mimalloc crate does, so that the linker may drop mi_malloc. */
#include <mimalloc.h>

#include "ledger.h"

static void aligned(void) {
    LOSE(mi_malloc_aligned(n, 8));
    PAIR(mi_zalloc_aligned(n, 8), mi_free(p));
}

static void destroy(void) {
    mi_heap_t *heap = mi_heap_new();
    use(mi_heap_malloc_aligned(heap, 1001, 8));
    mi_heap_destroy(heap);
}

int main(int argc, char **argv) {
    MODE(aligned);
    MODE(destroy);
    return 2;
}
