/* Loads an allocator's library while it runs, and loses a block of it. */
#include <dlfcn.h>
#include <stddef.h>

int main(int argc, char **argv) {
    void *library = argc == 3 ? dlopen(argv[1], RTLD_NOW) : NULL;
    void *(*allocate)(size_t) = library ? dlsym(library, argv[2]) : NULL;
    return !allocate || !allocate(1001);
}
