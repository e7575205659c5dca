/* As nginx does, it carves a struct out of a block, and a worker then hangs its own on that. */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

void **cycle;

int main(void) {
    cycle = (void **)calloc(1, 4000) + 10;
    if (!fork()) {
        cycle[3] = malloc(900);
        _exit(0);
    }
    wait(NULL);
    return 0;
}
