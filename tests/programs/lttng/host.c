/* host FLAGS LIBRARY...: knows nothing of LTTng. Opens all the plugins, then has each fire and
 * closes it. */
#include <dlfcn.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    void *plugins[argc];
    for (int i = 2; i < argc; i++)
        if (!(plugins[i] = dlopen(argv[i], atoi(argv[1]))))
            return 1;
    for (int i = 2; i < argc; i++) {
        ((void (*)(int))dlsym(plugins[i], "fire"))(i - 1);
        dlclose(plugins[i]);
    }
}
