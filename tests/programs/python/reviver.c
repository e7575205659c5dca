/* Loads the interpreter in argv[1], and has it live once for each further argument. */
#include <dlfcn.h>

int main(int argc, char **argv) {
    void *library = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
    int failed = 0;
    for (int i = 2; i < argc; i++) {
        ((void (*)(void))dlsym(library, "Py_Initialize"))();
        failed |= ((int (*)(const char *))dlsym(library, "PyRun_SimpleString"))(argv[i]);
        failed |= ((int (*)(void))dlsym(library, "Py_FinalizeEx"))();
    }
    return failed;
}
