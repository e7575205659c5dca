/* With 0, fires a probe whose second argument an optimiser addresses by its symbol. With 1, each
 * thread fires a probe with its number, starts the next, and ends. */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/sdt.h>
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

int main(int argc, char **argv) {
    if (argc != 2 || !atoi(argv[1])) {
        DTRACE_PROBE2(chain, total, 1, total);
        return 0;
    }
    link_up(NULL);
    return write(1, "ready\n", 6) < 0 || pause();
}
