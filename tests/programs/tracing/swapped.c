/* With -DWHO=name -DBYTES=n, a plugin whose code lies the same whatever those are. Without, its
 * host: swapped PATH PLUGIN... links each in turn at PATH, or with "-" leaves it, and runs it. */
#include <dlfcn.h>

#include "common.h"

#ifdef WHO
static void WHO(void (*back)(void)) {
    volatile char bytes[BYTES];
    bytes[0] = 0;
    back();
    bytes[1] = bytes[0];
}

void work(void (*back)(void)) {
    WHO(back);
    __asm__ volatile("");
}
#else
static void back(void) {
    FORKTAIL_EVENT(app, back, FT_PTR(from, __builtin_return_address(0)));
}

int main(int argc, char **argv) {
    for (int i = 2; i < argc; i++) {
        const char *path = strcmp(argv[1], "-") ? argv[1] : argv[i];
        CHECK(path == argv[i] || (unlink(path), !symlink(argv[i], path)));
        void *plugin = dlopen(path, RTLD_NOW);
        CHECK(plugin);
        for (int turn = 0; turn < 3; turn++)
            ((void (*)(void (*)(void)))dlsym(plugin, "work"))(back);
        CHECK(!dlclose(plugin));
    }
}
#endif
