/* Says "ready", waits for its input to end, and then has 1,000 children lose 1 to 1,000 bytes. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

void *volatile sink;

static void lose(int size) {
    sink = malloc(size);
    sink = NULL;
}

int main(int argc, char **argv) {
    int count = argc > 1 ? atoi(argv[1]) : 1000;
    dprintf(1, "ready\n");
    while (read(0, &(char){0}, 1) > 0)
        ;
    for (int size = 1; size <= count; size++) {
        if (!fork()) {
            lose(size);
            return 0;
        }
        wait(NULL);
    }
}
