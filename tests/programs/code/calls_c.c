/* The C of calls_c.go. It waits for input inside the call in which it has worked. */
#include "cpu/work.h"

void calledBack(void);

static void *volatile sink;

void work_in_c(void) {
    SPIN(100);
    sink = malloc(701);
    sink = NULL;
    await_input();
}

void call_back(void) {
    calledBack();
    STAY();
}

void finish(void) {
    sink = malloc(702);
    sink = NULL;
    exit(0);
}
