/* Loads the interpreter in argv[1], and has it live twice. */
#include <dlfcn.h>
#include <stdio.h>

__attribute__((noinline)) static int host(void *library, const char *script) {
    ((void (*)(void))dlsym(library, "Py_Initialize"))();
    int failed = ((int (*)(const char *))dlsym(library, "PyRun_SimpleString"))(script);
    return failed | ((int (*)(void))dlsym(library, "Py_FinalizeEx"))();
}

int main(int argc, char **argv) {
    void *library = dlopen(argv[argc - 1], RTLD_NOW | RTLD_GLOBAL);
    if (!library)
        return fputs(dlerror(), stderr), 2;
    return host(library, "def early(): return bytes(401)\nx = [early() for _ in range(999)]") ||
           host(library, "def late(): return bytes(402)\nx = [late() for _ in range(999)]");
}
