/* For glibc 2.17. The program has neither libdl nor libpthread, and gets them with a module that
 * libc loads, as for NSS. The module loads the library in the environment's LIBRARY. With a second
 * argument, the module lies in the gap between the loader's code and its data. */
#include <dlfcn.h>
#include <sys/auxv.h>

#include "heap/common.h"

#if defined LIBRARY
void in_library(void) {
    lose(102);
    use(NULL);
}
#elif defined MODULE
void *reallocarray(void *block, size_t count, size_t size) {
    return realloc(block, count * size);
}

void in_module(void) {
    CHECK(!pthread_setname_np(pthread_self(), "renamed"));
    CHECK(!reallocarray(NULL, (size_t)use((void *)(SIZE_MAX / 2 + 2)), 2) && errno == ENOMEM);
    CHECK(use(reallocarray(use(malloc(8)), 101, 1)));
    void *library = dlopen(getenv("LIBRARY"), RTLD_NOW | RTLD_DEEPBIND);
    ((void (*)(void))dlsym(library, "in_library"))();
    use(NULL);
}
#else
void *__libc_dlopen_mode(const char *path, int flags);
void *__libc_dlsym(void *handle, const char *name);

static uintptr_t loader_data(void) {
    return getauxval(AT_BASE) + (2 << 20);
}

/* The kernel hands out the highest place that is free. */
static void fill_all_above_the_gap(void) {
    while ((uintptr_t)mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) >
           loader_data())
        ;
}

int main(int argc, char **argv) {
    CHECK(argc >= 2);
    if (argc > 2)
        fill_all_above_the_gap();
    void *function = __libc_dlsym(__libc_dlopen_mode(argv[1], RTLD_NOW), "in_module");
    if (argc > 2 && (uintptr_t)function < getauxval(AT_BASE))
        return 77; /* other things had filled it */
    ((void (*)(void))function)();
    scrub();
    return 0;
}
#endif
