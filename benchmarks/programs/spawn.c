/* spawn CHILDREN LIVE_BLOCKS ALLOCATES: forks and execs /bin/true, one at a time. A child that
 * allocates first, as a shell's does, needs a segment of its own and a scan before its exec. */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

void *volatile held;

static void hold(void) {
    void **block = malloc(16);
    *block = held;
    held = block;
}

int main(int argc, char **argv) {
    if (argc != 4)
        return 2;
    for (long i = atol(argv[2]); i > 0; i--)
        hold();
    for (long i = atol(argv[1]); i > 0; i--) {
        if (fork() == 0) {
            if (atoi(argv[3]))
                hold();
            execl("/bin/true", "true", NULL);
            _exit(1);
        }
        int status;
        if (wait(&status) < 0 || status != 0)
            return 1;
    }
    return 0;
}
