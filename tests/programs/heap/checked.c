/* For glibc's checks of the heap, and for other functions that have versions. */
#include <dlfcn.h>
#include <mcheck.h>

#include "common.h"

#ifdef INTERPOSER /* its functions have libc's version or another, as the linker is told */
extern void *__libc_malloc(size_t size);

void *interposed(size_t size) {
    CHECK(size != 1001 || write(1, "interposed\n", 11) == 11);
    return use(__libc_malloc(size));
}
__asm__(".symver interposed, " INTERPOSER);
#elif defined LIBRARY
static int (*find_getpid(void))(void) {
    return (int (*)(void))dlsym(RTLD_DEFAULT, "getpid");
}

static int own_getpid(void) __attribute__((ifunc("find_getpid")));

void release_behind(void *block) {
    CHECK(own_getpid() > 0);
    ((void (*)(void *))dlsym(RTLD_NEXT, "free"))(block);
}
#else
void release_behind(void *block) __attribute__((weak));
static void *kept;

static void overflow(void) {
    char *block = use(malloc(10));
    memset(block, 0, 10);
    block[10] ^= 0xff; /* glibc's mark there goes by the address, so it could equal any constant */
    free(use(block));
}

static void sound(void) {
#ifdef TRACED
    mtrace();
#endif
    free(use(realloc(use(calloc(1, 3001)), 3002)));
    kept = realloc(holding(100, malloc(2001)), 2002);
    lose(1001);
}

static void freed_by_handle(void) {
    void *libc = dlopen("libc.so.6", RTLD_NOW);
    void (*release)(void *) = (void (*)(void *))dlsym(libc, "free");
    void *(*get)(size_t) = (void *(*)(size_t))dlsym(libc, "malloc");
    CHECK(release && get);
    kept = get(2002);
    *(void **)kept = malloc(2001);
    release(use(malloc(3001)));
}

static void freed_by_library(void) {
    release_behind(malloc(3001));
}

int main(int argc, char **argv) {
    MODE(overflow);
    MODE(sound);
    MODE(freed_by_handle);
    MODE(freed_by_library);
    return 2;
}
#endif
