/* Starts the interpreter in argv[1], and lends its thread state to another thread. Meanwhile it
 * allocates from a stack that cannot be followed, as in a host that has a JIT. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#define CALL(type, name) ((type)dlsym(library, name))

static const char script[] = "def down(n): return n and [*map(down, [n - 1])] and down(0)\n"
                             "for n in range(900): down(n % 30)\n";
static void *library;
static _Atomic int stage;

static void *borrow(void *state) {
    CALL(void (*)(void *), "PyEval_RestoreThread")(state);
    CALL(int (*)(const char *), "PyRun_SimpleString")("ready = [bytes(9)]");
    stage = 1;
    int failed = CALL(int (*)(const char *), "PyRun_SimpleString")(script);
    stage = 2 + !!failed;
    return CALL(void *(*)(void), "PyEval_SaveThread")();
}

int main(int argc, char **argv) {
    library = dlopen(argv[argc - 1], RTLD_NOW | RTLD_GLOBAL);
    CALL(void (*)(void), "Py_Initialize")();
    pthread_t thread;
    pthread_create(&thread, NULL, borrow, CALL(void *(*)(void), "PyEval_SaveThread")());
    while (!stage)
        ;
    while (stage == 1) {
        void *volatile block = malloc(777);
        free(block);
    }
    pthread_join(thread, NULL);
    return stage != 2;
}
