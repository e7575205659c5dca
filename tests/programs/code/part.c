/* A library. NAME loses SIZE bytes and spins, and then the library that it needs does the same. */
#include "cpu/work.h"

#ifndef ENTRY
#define ENTRY enter
#endif

void enter_needed(int ms);

static void *volatile sink;

KEPT static void NAME(int ms) {
    sink = malloc(SIZE);
    sink = NULL;
    SPIN(ms);
}

void ENTRY(int ms) {
    NAME(ms);
#ifdef NEEDS
    enter_needed(ms);
#endif
    STAY();
}
