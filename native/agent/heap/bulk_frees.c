#include "bulk_frees.h"

#include <errno.h>

#include "allocator.h"
#include "base/arena.h"
#include "base/text.h"
#include "heap.h"
#include "memcheck/begin.h"
#include "memcheck/memcheck.h"
#include "unknown.h"

#define ARENA_RESET "mallctl(arena.N.reset)"
#define BATCH "experimental.batch_alloc"
/* No page of jemalloc's is smaller, and a page is one arena's. */
#define ARENA_GRAIN 4096

/* The area begins with its address and its size. */
static bool free_area(const void *heap, const uintptr_t *area, void *block, size_t size,
                      void *unused) {
    (void)heap, (void)block, (void)size, (void)unused;
    heap_free_all((struct range){area[0], area[0] + area[1]});
    return true;
}

static bool free_heap(uintptr_t heap, const char *caller) {
    bool (*visit)(uintptr_t, bool, void *, void *) = allocator.real[HOOK_mi_heap_visit_blocks];
    if (visit)
        visit(heap, false, free_area, NULL);
    else
        unknown_note(UNKNOWN_FUNCTION, caller);
    return true;
}

void bulk_before_heap_destroy(uintptr_t heap) {
    uintptr_t (*main_heap)(void) = allocator.real[HOOK_mi_heap_main];
    if (heap && !(main_heap && heap == main_heap())) /* which mimalloc refuses */
        free_heap(heap, "mi_heap_destroy");
}

void bulk_before_subproc_destroy(uintptr_t subproc) {
    bool (*visit)(uintptr_t, void *, const char *) = allocator.real[HOOK_mi_subproc_visit_heaps];
    if (!visit)
        unknown_note(UNKNOWN_FUNCTION, "mi_subproc_destroy");
    else if (subproc)
        visit(subproc, free_heap, "mi_subproc_destroy");
}

/* A bit for each site whose blocks are sure to be jemalloc's. It crashes if asked about others. */
static uint8_t *jemalloc_sites;

/* Not every jemalloc has valloc or pvalloc, and then libc's serve. */
static bool is_jemallocs(enum hook hook) {
    bool is_standard = hook <= HOOK_posix_memalign || (hook >= HOOK__Znwm && hook < HOOK_mallocx);
    return is_standard ? allocator.is_jemalloc : hook >= HOOK_mallocx && hook < HOOK_tc_malloc;
}

void bulk_note_site(uint32_t site, enum hook hook) {
    if (!is_jemallocs(hook))
        return;
    if (!LOAD(jemalloc_sites))
        SWAP_IF(jemalloc_sites, NULL, arena_take((1u << SITE_BITS) / 8));
    if (jemalloc_sites)
        __atomic_fetch_or(&jemalloc_sites[site / 8], 1u << site % 8, __ATOMIC_RELAXED);
}

struct sweep {
    unsigned arena;
    uintptr_t page; /* the last that was asked about */
    bool is_in_arena;
    bool has_counted;
};

static bool free_if_in_arena(const struct block *block, void *context) {
    int (*control)(const char *, void *, size_t *, const void *, size_t) =
        allocator.real[HOOK_mallctl];
    struct sweep *sweep = context;
    uint32_t site = blocks_site(block);
    if (!(PEEK(jemalloc_sites[site / 8]) >> site % 8 & 1) ||
        (PEEK(heap_mode) & HEAP_CHECKED && memcheck_owns(block->start)))
        return true;
    if (block->start / ARENA_GRAIN != sweep->page) {
        unsigned arena;
        size_t size = sizeof arena;
        int error = control ? control("arenas.lookup", &arena, &size, &block->start, sizeof(void *))
                            : ENOENT;
        if (error == ENOENT) { /* before jemalloc 5.1. Otherwise another thread has just freed it */
            unknown_note(UNKNOWN_FUNCTION, ARENA_RESET);
            return false;
        }
        sweep->page = block->start / ARENA_GRAIN;
        sweep->is_in_arena = !error && arena == sweep->arena;
    }
    if (sweep->is_in_arena)
        heap_free_all((struct range){block->start, block->start + 1});
    sweep->has_counted |= sweep->is_in_arena;
    return true;
}

static bool free_arena(unsigned arena) {
    struct sweep sweep = {.arena = arena};
    if (LOAD(jemalloc_sites))
        blocks_each((struct range){0, UINTPTR_MAX}, free_if_in_arena, &sweep);
    return sweep.has_counted;
}

bool bulk_before_mallctl(const char *name, bool sets) {
    const char *rest = text_after(name, "arena.");
    if (text_equal(name, BATCH))
        unknown_note(UNKNOWN_FUNCTION, "mallctl(" BATCH ")");
    if (sets &&
        text_equal(name, "thread.arena")) /* which may be reset, with all of malloc's blocks */
        memcheck_give_up();
    unsigned arena = rest ? text_number(&rest, 10) : 0;
    return rest && (text_equal(rest, ".reset") || text_equal(rest, ".destroy")) &&
           free_arena(arena);
}

/* The numbers for a name differ between releases. The middle one of three is the arena's. */
static bool stands_for(const size_t *mib, size_t length, const char *name, size_t *cache) {
    int (*translate)(const char *, size_t *, size_t *) = allocator.real[HOOK_mallctlnametomib];
    size_t numbers[3], count = length;
    if (!PEEK(*cache) && translate)
        POKE(*cache, translate(name, numbers, &count)
                         ? SIZE_MAX
                         : (numbers[0] << 16 | numbers[length - 1]) + 1);
    return PEEK(*cache) == (mib[0] << 16 | mib[length - 1]) + 1;
}

bool bulk_before_mallctlbymib(const size_t *mib, size_t length) {
    static size_t batch, reset, destroy;
    if (length == 2 && stands_for(mib, length, BATCH, &batch))
        unknown_note(UNKNOWN_FUNCTION, "mallctl(" BATCH ")");
    return length == 3 &&
           (stands_for(mib, length, "arena.0.reset", &reset) ||
            stands_for(mib, length, "arena.0.destroy", &destroy)) &&
           free_arena(mib[1]);
}

void bulk_after_refusal(void) {
    unknown_note(UNKNOWN_FUNCTION, ARENA_RESET);
}
