/* jemalloc under a prefix, as Redis and Rust link it, beside libc's malloc. */
#include "common.h"

#define JOIN(prefix, name) prefix##name
#define NAMED(prefix, name) JOIN(prefix, name)
#define JE(name) NAMED(PREFIX, name)

void *JE(malloc)(size_t), *JE(mallocx)(size_t, int), JE(sdallocx)(void *, size_t, int),
    JE(free)(void *);

static void *volatile kept;

APART void work(void) {
    use(JE(malloc)(1001));
    use(JE(mallocx)(100002, 0));
    lose(1003);
    kept = JE(malloc)(2001);
    *(void **)kept = malloc(2002);
    JE(sdallocx)(JE(malloc)(3001), 3001, 0);
    JE(free)(JE(mallocx)(3002, 0));
}

int main(void) {
    work();
    scrub();
}
