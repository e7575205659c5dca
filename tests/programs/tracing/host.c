/* host plain|deep PLUGIN...: loads, runs and unloads each in turn. */
#include <dlfcn.h>

#include "common.h"

int main(int argc, char **argv) {
    for (int i = 2; i < argc; i++) {
        void *plugin = dlopen(argv[i], RTLD_NOW | (strcmp(argv[1], "deep") ? 0 : RTLD_DEEPBIND));
        CHECK(plugin);
        ((void (*)(void))dlsym(plugin, "work"))();
        CHECK(!dlclose(plugin) && !dlopen(argv[i], RTLD_NOW | RTLD_NOLOAD));
    }
    char path[64];
    CHECK(confstr(_CS_PATH, path, sizeof path) > 1 && *path == '/');
}
