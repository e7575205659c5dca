/* The own interfaces of jemalloc, tcmalloc and mimalloc. Weak, so that one program serves whether
 * the allocator is linked or preloaded. Sizes from 1000 are lost, and those from 2000 are freed. */
#include <stdbool.h>

#include "common.h"

#define WEAK __attribute__((weak))
WEAK void *mallocx(size_t, int), *rallocx(void *, size_t, int);
WEAK size_t xallocx(void *, size_t, size_t, int), sallocx(void *, int);
WEAK void dallocx(void *, int), sdallocx(void *, size_t, int);
WEAK void *tc_malloc(size_t), *tc_calloc(size_t, size_t), *tc_realloc(void *, size_t);
WEAK void *tc_memalign(size_t, size_t), *tc_new(size_t), tc_free(void *), tc_delete(void *);
WEAK void tc_free_sized(void *, size_t);
WEAK int MallocExtension_GetOwnership(void *);
WEAK void *mi_malloc(size_t), *mi_zalloc(size_t), *mi_realloc(void *, size_t), mi_free(void *);
WEAK void *mi_malloc_aligned(size_t, size_t), *mi_heap_new(void), *mi_heap_malloc(void *, size_t);
WEAK void mi_heap_destroy(void *), mi_heap_delete(void *);
WEAK bool mi_is_in_heap_region(void *);

static void *volatile kept;

static void jemalloc(void) {
    kept = malloc(3001);
    CHECK(sallocx(kept, 0) == 3072);
    use(mallocx(1001, 0));
    use(rallocx(mallocx(2001, 0), 1002, 0));
    void *stretched = mallocx(1003, 0);
    CHECK(xallocx(stretched, 1004, 0, 0) == 1024);
    void *unchanged = mallocx(1005, 0);
    CHECK(xallocx(unchanged, 5000, 0, 0) == 1024);
    dallocx(mallocx(2002, 6), 0);
    sdallocx(malloc(2003), 2003, 0);
    free(mallocx(2004, 0));
}

static void tcmalloc(void) {
    enum { OWNED = 1 };
    kept = malloc(3001);
    CHECK(MallocExtension_GetOwnership(kept) == OWNED);
    use(tc_malloc(1001));
    use(tc_realloc(tc_malloc(2001), 1002));
    use(tc_calloc(1, 1003));
    use(tc_memalign(64, 1004));
    use(tc_new(1005));
    tc_delete(tc_new(2002));
    tc_free_sized(malloc(2003), 2003);
    free(tc_malloc(2004));
}

/* Linked after libc, tcmalloc serves only those who call it by name. */
static void beside_libc(void) {
    char *neighbour = memset(tc_calloc(1, 64), 0, 64), *text = memset(tc_malloc(64), 'x', 64);
    ((size_t *)neighbour)[7] = 32; /* where glibc would keep the size of `text` */
    CHECK(text == neighbour + 64);
    text = tc_realloc(text, 1001);
    CHECK(text[63] == 'x');
    tc_free(neighbour);
    lose(1002);
}

static void mimalloc(void) {
    kept = malloc(3001);
    CHECK(mi_is_in_heap_region(kept));
    use(mi_malloc(1001));
    use(mi_realloc(mi_malloc(2001), 1002));
    use(mi_zalloc(1003));
    use(mi_malloc_aligned(1004, 256));
    void *deleted = mi_heap_new(), *destroyed = mi_heap_new();
    use(mi_heap_malloc(deleted, 1005));
    mi_heap_delete(deleted);
    for (int i = 0; i < 500; i++)
        use(mi_heap_malloc(destroyed, 2002));
    use(mi_heap_malloc(destroyed, 2000000));
    mi_heap_destroy(destroyed);
    mi_free(malloc(2003));
    free(mi_malloc(2004));
}

static void *allocate_and_leave(void *unused) {
    for (size_t size = 8; size < 8000000; size *= 2)
        free(use(malloc(size)));
    lose(1001);
    scrub();
    return unused;
}

static void child(void) {
    *(void **)kept = malloc(3002);
    lose(1002);
}

static void threads_and_fork(void) {
    kept = calloc(1, 3001);
    pthread_join(start(allocate_and_leave, NULL), NULL);
    for (int i = 0; i < 1000; i++)
        lose(48);
    lose(5000001);
    scrub();
    in_child(child);
}

int main(int argc, char **argv) {
    MODE(jemalloc);
    MODE(tcmalloc);
    MODE(beside_libc);
    MODE(mimalloc);
    MODE(threads_and_fork);
    return 2;
}
