/* spawn CHILDREN LIVE_BLOCKS ALLOCATES: forks and execs /bin/true, one at a time. A child that
 * allocates first, as a shell's does, needs a segment of its own and a scan before its exec.
 * It prints the CPU seconds that it and its children have taken: in all, and in that loop. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

void *volatile held;

static void hold(void) {
    void **block = malloc(16);
    *block = held;
    held = block;
}

static double seconds_of(int who) {
    struct rusage usage;
    getrusage(who, &usage);
    return usage.ru_utime.tv_sec + usage.ru_stime.tv_sec +
           (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

static double seconds(void) {
    return seconds_of(RUSAGE_SELF) + seconds_of(RUSAGE_CHILDREN);
}

static int spawn(char **argv) {
    for (long i = atol(argv[2]); i > 0; i--)
        hold();
    double before = seconds();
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
    double after = seconds();
    printf("tree %f loop %f\n", after, after - before);
    fflush(stdout);
    return raise(SIGKILL); /* a large heap's last scan would drown the loop */
}

int main(int argc, char **argv) {
    if (argc != 4)
        return 2;
    if (fork() == 0)
        return spawn(argv);
    int status;
    return wait(&status) < 0 || status != SIGKILL;
}
