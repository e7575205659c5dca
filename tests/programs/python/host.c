/* Runs Python's command line in an interpreter that it loads from argv[1], or else is linked to. */
#include <dlfcn.h>

#ifdef LINKED
#include <Python.h>
#endif

int main(int argc, char **argv) {
#ifdef LINKED
    /* The linker moves a variable that the program names into the program. */
    volatile Py_ssize_t size = PyCode_Type.tp_basicsize;
    return size ? Py_BytesMain(argc - 1, argv + 1) : 1;
#else
    int (*run)(int, char **) = dlsym(dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL), "Py_BytesMain");
    return run(argc - 1, argv + 1);
#endif
}
