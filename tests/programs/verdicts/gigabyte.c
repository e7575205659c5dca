/* Loses a block so large that it has a multiple of 1 GiB inside it. */
#include <stdlib.h>

void *volatile block;

int main(void) {
    block = malloc(1200 << 20);
    block = NULL;
    return 0;
}
