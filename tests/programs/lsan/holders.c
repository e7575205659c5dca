/* Loses six blocks from six places. Each holds another, and those are all from one place. */
#include <stdlib.h>

static void **volatile owners[6];

static void make_owners(void) {
    owners[0] = malloc(101);
    owners[1] = malloc(102);
    owners[2] = malloc(103);
    owners[3] = malloc(104);
    owners[4] = malloc(105);
}

int main(void) {
    make_owners();
    owners[5] = malloc(106);
    for (int i = 0; i < 6; i++) {
        *owners[i] = malloc(10);
        owners[i] = NULL;
    }
}
