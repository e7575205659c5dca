/* Built twice, with a different NAME, SIZE and FRAME: the code has the same addresses in both, and
 * different unwind rules. */
#include <stdlib.h>

void *volatile seen;

__attribute__((noinline)) void NAME(void) {
    volatile char frame[FRAME];
    frame[0] = 0;
    seen = malloc(SIZE + frame[0]);
    seen = NULL;
}

void enter(void *to_free) {
    NAME();
    free(to_free);
    seen = NULL;
}
