/* For glibc 2.17. The program has neither libdl nor libpthread, and gets them with a module that
 * libc loads, as for NSS. The module loads the library in the environment's LIBRARY. */
#include <dlfcn.h>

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

int main(int argc, char **argv) {
    CHECK(argc == 2);
    ((void (*)(void))__libc_dlsym(__libc_dlopen_mode(argv[1], RTLD_NOW), "in_module"))();
    scrub();
    return 0;
}
#endif
