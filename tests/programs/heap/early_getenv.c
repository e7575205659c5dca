/* A library whose ifunc resolver calls getenv before the agent is relocated. */
#include <stdlib.h>

static int one(void) {
    return 1;
}

static int (*choose(void))(void) {
    return getenv("GREETING") ? NULL : one;
}

static int chosen(void) __attribute__((ifunc("choose")));
int (*volatile pointer)(void) = chosen;
