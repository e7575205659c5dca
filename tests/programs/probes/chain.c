/* With 0, fires a probe whose second argument an optimiser addresses by its symbol. With 1, each
 * thread fires a probe with its number, starts the next, and ends. With 2, processes do that, and
 * have so much memory that they spend much of their lives inside fork. */
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <unistd.h>

int total = 7;

static void *link_up(void *number) {
    pthread_t next;
    DTRACE_PROBE1(chain, link, (intptr_t)number);
    usleep(100);
    if (pthread_create(&next, NULL, link_up, (char *)number + 1) || pthread_detach(next))
        abort();
    return NULL;
}

static int fork_slowly(void) {
    size_t size = 128 << 20;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, size, MADV_NOHUGEPAGE);
    memset(memory, 1, size);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t root = getpid();
    for (intptr_t number = 0; fork() == 0; number++) {
        DTRACE_PROBE1(chain, link, number);
        usleep(1000);
        if (kill(root, 0))
            return 0;
    }
    if (getpid() != root || write(1, "ready\n", 6) < 0)
        return 0;
    while (wait(NULL) > 0)
        ;
    return 0;
}

int main(int argc, char **argv) {
    if (argc != 2 || !atoi(argv[1])) {
        DTRACE_PROBE2(chain, total, 1, total);
        return 0;
    }
    if (atoi(argv[1]) == 2)
        return fork_slowly();
    link_up(NULL);
    return write(1, "ready\n", 6) < 0 || pause();
}
