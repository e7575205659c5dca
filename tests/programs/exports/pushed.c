/* A service with more stacks than one profile may have. It says when it has done its work, and then
 * waits. Its child leaks and exits. */
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

void *volatile last;

static void branch(int depth) {
    if (!depth) {
        free(last = malloc(24));
        return;
    }
    branch(depth - 1);
    branch(depth - 1);
}

static void keep(void) {
    last = malloc(7001);
}

static void spin(void) {
    for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;)
        for (volatile int i = 0; i < 20000; i++)
            ;
}

int main(void) {
    if (!fork()) {
        last = malloc(9001);
        exit(0);
    }
    wait(NULL);
    branch(getenv("DEPTH") ? atoi(getenv("DEPTH")) : 0);
    keep();
    spin();
    char byte;
    return write(1, "ready\n", 6) < 0 || read(0, &byte, 1) < 0;
}
