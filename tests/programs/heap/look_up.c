/* Asks the loader for each name that it is given. */
#include <dlfcn.h>

int main(int argc, char **argv) {
    while (--argc)
        if (!dlsym(RTLD_DEFAULT, argv[argc]))
            return 1;
    return 0;
}
