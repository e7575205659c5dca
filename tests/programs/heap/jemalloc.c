/* What jemalloc frees by the arena. */
#include <jemalloc/jemalloc.h>
#include <malloc.h>

#include "ledger.h"

static unsigned filled_arena(void) {
    unsigned arena;
    size_t size = sizeof arena;
    CHECK(!mallctl("arenas.create", &arena, &size, NULL, 0));
    for (size = 8; size < 10 << 20; size *= 3)
        for (int i = 0; i < (size < 1000 ? 300 : 2); i++)
            use(mallocx(size, MALLOCX_ARENA(arena) | MALLOCX_TCACHE_NONE));
    return arena;
}

static void arenas(void) {
    char name[32];
    size_t mib[3], length = 3;
    LOSE(malloc(n));
    LOSE(mallocx(n, 0));
    LOSE_SIZED(pvalloc(n), (size_t)getpagesize()); /* libc's, until jemalloc 5.3.1 */
    unsigned first = filled_arena(), second = filled_arena(), third = filled_arena();
    sprintf(name, "arena.%u.reset", first);
    CHECK(!mallctl(name, NULL, NULL, NULL, 0));
    LOSE(mallocx(n, MALLOCX_ARENA(first) | MALLOCX_TCACHE_NONE));
    sprintf(name, "arena.%u.destroy", second);
    CHECK(!mallctl(name, NULL, NULL, NULL, 0));
    CHECK(!mallctlnametomib("arena.0.reset", mib, &length));
    mib[1] = third;
    CHECK(!mallctlbymib(mib, length, NULL, NULL, NULL, 0));
    CHECK(!mallctlnametomib("arena.0.purge", mib, &length));
    CHECK(!mallctlbymib(mib, length, NULL, NULL, NULL, 0));
}

/* The arenas that jemalloc made itself cannot be reset. */
static void refused(void) {
    lose(1001);
    CHECK(mallctl("arena.0.reset", NULL, NULL, NULL, 0));
}

int main(int argc, char **argv) {
    MODE(arenas);
    MODE(refused);
    return 2;
}
