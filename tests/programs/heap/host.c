/* host MODE PLUGIN...: loads, calls and unloads each, and prints where it was. */
#include <dlfcn.h>
#include <iconv.h>

#include "common.h"

APART void visit(const char *name, int flags) {
    const char *space = getenv("NAMESPACE");
    void *plugin = space ? dlmopen(atoi(space), name, flags) : dlopen(name, flags);
    CHECK(plugin);
    void (*enter)(void *) = (void (*)(void *))dlsym(plugin, "enter");
    enter(getenv("SEPARATE_HEAPS") ? NULL : malloc(2001));
    printf("%p\n", (void *)enter);
    CHECK(dlclose(plugin) == 0);
}

/* glibc unloads a converter once a few others have been released after it. */
APART void convert(void) {
    const char *names[] = {"UTF-16", "UTF-32", "UTF-7", "ISO-8859-2", "KOI8-R", "CP1252"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        iconv_t converter = iconv_open(names[i], "UTF-8");
        CHECK(converter != (iconv_t)-1);
        iconv_close(converter);
    }
}

int main(int argc, char **argv) {
    for (int i = 2; i < argc; i++) {
        if (!strcmp(argv[1], "iconv"))
            convert();
        visit(argv[i], strcmp(argv[1], "deepbind") ? RTLD_NOW : RTLD_LAZY | RTLD_DEEPBIND);
    }
    scrub();
}
