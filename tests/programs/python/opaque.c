/* Is built without unwind tables. */
#include <stdlib.h>

static void *volatile kept;

void allocate(void) {
    kept = malloc(3000001);
}
