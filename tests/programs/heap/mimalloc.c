/* mimalloc's interface, as far as the release in the header has it. */
#include <mimalloc.h>
#include <wchar.h>

#include "ledger.h"

#define HAS_THEAPS (MI_MALLOC_VERSION >= 3200)

static void **volatile kept;

static void *old(void) {
    return mi_zalloc(8);
}

static void *from_environment(size_t size) {
    char *copy;
    CHECK(!setenv("TEXT", text_of(size), 1) && !mi_dupenv_s(&copy, NULL, "TEXT"));
    return copy;
}

static void every_release(void) {
    mi_heap_t *heap = mi_heap_new();
    LOSE(mi_malloc(n));
    LOSE(mi_calloc(2, n / 2));
    LOSE(mi_zalloc_small(n));
    LOSE(mi_realloc(old(), n));
    LOSE(mi_recalloc_aligned_at(old(), 2, n / 2, 64, 16));
    LOSE(mi_new_n(2, n / 2));
    LOSE(mi_strdup(text_of(n)));
    LOSE(strdup(text_of(n)));
    LOSE(strndup(text_of(1999), n - 1));
    LOSE(from_environment(n));
    LOSE(mi_heap_malloc(heap, n));
    LOSE(mi_heap_recalloc_aligned_at(heap, old(), 2, n / 2, 64, 16));
#if MI_MALLOC_VERSION >= 10000
    LOSE_SIZED(mi_wcsdup(L"abcd"), 20);
#else
    LOSE_SIZED(mi_wcsdup(u"abcd"), 10);
#endif
    PAIR(malloc(n), mi_free_size(p, n));
    PAIR(mi_malloc_aligned(n, 64), mi_free_aligned(p, 64));
    PAIR(mi_malloc(n), mi_cfree(p));
    mi_heap_delete(heap);
    mi_collect(true);
}

#if HAS_THEAPS
#include <mimalloc-stats.h>

static void since_theaps(void) {
    mi_heap_t *heap = mi_heap_new();
    mi_theap_t *theap = mi_heap_theap(heap);
    size_t before, after;
    LOSE(mi_theap_malloc(theap, n));
    LOSE(mi_theap_zalloc(theap, n));
    LOSE(mi_theap_calloc(theap, 2, n / 2));
    LOSE(mi_theap_malloc_small(theap, n));
    LOSE(mi_theap_malloc_aligned(theap, n, 64));
    LOSE(mi_theap_realloc(theap, old(), n));
    LOSE(mi_umalloc(n, &after));
    LOSE(mi_ucalloc(2, n / 2, &after));
    LOSE(mi_urealloc(old(), n, &before, &after));
    LOSE(mi_umalloc_aligned(n, 64, &after));
    LOSE(mi_uzalloc_aligned(n, 64, &after));
    LOSE(mi_umalloc_small(n, &after));
    PAIR(mi_malloc(n), mi_ufree(p, &before));
    PAIR(mi_malloc_small(n), mi_free_small(p));
#if MI_MALLOC_VERSION >= 30600
    LOSE(mi_theap_zalloc_small(theap, n));
    LOSE(mi_theap_zalloc_aligned(theap, n, 64));
    LOSE(mi_theap_rezalloc(theap, old(), n));
    LOSE(mi_theap_alloc_new(theap, n));
    LOSE(mi_theap_alloc_new_n(theap, 2, n / 2));
    LOSE(mi_theap_alloc_new_nothrow(theap, n));
    LOSE(mi_heap_zalloc_small(heap, n));
    LOSE(mi_uzalloc_small(n, &after));
    PAIR(mi_malloc_small(n), mi_free_small_nonnull(p));
    PAIR(mi_malloc_small(n), mi_free_small_local(p));
    PAIR(mi_malloc_small(n), mi_free_small_local_nonnull(p));
#endif
    char *report = mi_stats_get_json(0, NULL);
    lost(report, strlen(report) + 1);

    /* A holder, and a pointer in the spare bytes that it was told of. */
    kept = mi_theap_malloc(theap, 8000);
    kept[0] = mi_umalloc(1030, &after);
    ((void **)kept[0])[after / sizeof(void *) - 1] = mi_malloc(3001);
}

static void *fill_subprocess(void *subprocess) {
    mi_subproc_add_current_thread(*(mi_subproc_id_t *)subprocess);
    for (int i = 0; i < 100; i++)
        use(mi_malloc(3003));
    return NULL;
}

static void subprocess(void) {
    mi_subproc_id_t subprocess = mi_subproc_new();
    pthread_join(start(fill_subprocess, &subprocess), NULL);
    mi_subproc_destroy(subprocess);
    LOSE(mi_malloc(n));
}
#endif

static void interface(void) {
    every_release();
#if HAS_THEAPS
    since_theaps();
#endif
}

static void destroy(void) {
    mi_heap_t *doomed = mi_heap_new(), *forgotten = mi_heap_new();
    for (size_t size = 8; size < 100 << 20; size *= 3)
        for (int i = 0; i < (size < 1000 ? 3000 : 2); i++)
            use(i % 2 ? mi_heap_malloc(doomed, size) : mi_heap_malloc_aligned(doomed, size, 256));
    LOSE(mi_heap_malloc(forgotten, n));
    mi_heap_destroy(doomed);
    (void)kept;
}

int main(int argc, char **argv) {
    MODE(interface);
    MODE(destroy);
#if HAS_THEAPS
    MODE(subprocess);
#endif
    return 2;
}
