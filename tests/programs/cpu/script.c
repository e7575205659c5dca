/* Runs its arguments as steps. `fork`, `thread` and `times N` take steps in brackets, and `exec`
 * takes a command line in brackets. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "work.h"

static __thread pthread_t threads[4096];
static __thread int thread_count;

KEPT static void spin(int ms) {
    SPIN(ms);
}

KEPT static void spin_in_kernel(int ms) {
    static char bytes[1 << 20];
    int fd = open("/dev/zero", O_RDONLY);
    FOR_CPU_MS(ms) CHECK(read(fd, bytes, sizeof bytes) > 0);
}

KEPT static void nap(int ms) {
    CHECK(!nanosleep(&(struct timespec){ms / 1000, ms % 1000 * 1000000}, NULL));
    STAY();
}

KEPT static void listen_to_input(void) {
    await_input();
    STAY();
}

static void say_cpu_time(void) {
    struct rusage reaped;
    getrusage(RUSAGE_CHILDREN, &reaped);
    long long us = cpu_us(CLOCK_PROCESS_CPUTIME_ID) + reaped.ru_utime.tv_usec +
                   reaped.ru_stime.tv_usec +
                   (reaped.ru_utime.tv_sec + reaped.ru_stime.tv_sec) * 1000000ll;
    dprintf(STDOUT_FILENO, "%lld\n", us * 1000);
}

static char **closing(char **step) {
    for (int depth = 0; (depth += (**step == '[') - (**step == ']'));)
        step++;
    return step;
}

static void join(void) {
    while (thread_count)
        pthread_join(threads[--thread_count], NULL);
    while (wait(NULL) > 0)
        ;
}

static void *run(void *steps) {
#define IS(word) (!strcmp(*step, word))
    for (char **step = steps; *step && !IS("]"); step++) {
        if (IS("spin")) {
            spin(atoi(*++step));
        } else if (IS("kernel")) {
            spin_in_kernel(atoi(*++step));
        } else if (IS("allocate")) {
            int ms = atoi(*++step);
            FOR_CPU_MS(ms) REPEAT(1000) free(malloc(24));
        } else if (IS("leak")) {
            *(volatile char *)malloc(atoi(*++step)) = 0;
        } else if (IS("nap")) {
            nap(atoi(*++step));
        } else if (IS("await")) {
            listen_to_input();
        } else if (IS("pause")) {
            pause();
        } else if (IS("say")) {
            say(*++step);
        } else if (IS("pid")) {
            dprintf(STDOUT_FILENO, "%d\n", getpid());
        } else if (IS("clock")) {
            say_cpu_time();
        } else if (IS("name")) {
            prctl(PR_SET_NAME, *++step);
        } else if (IS("hide")) {
            prctl(PR_SET_DUMPABLE, 0);
        } else if (IS("exit")) {
            exit(atoi(*++step));
        } else if (IS("raise")) {
            raise(atoi(*++step));
        } else if (IS("leave")) {
            pthread_exit(NULL);
        } else if (IS("join")) {
            join();
        } else if (IS("times")) {
            for (int count = atoi(*++step); count--;)
                run(step + 2);
            step = closing(step + 1);
        } else if (IS("thread")) {
            pthread_attr_t small;
            pthread_attr_init(&small);
            pthread_attr_setstacksize(&small, 256 << 10);
            CHECK(!pthread_create(&threads[thread_count++], &small, run, step + 2));
            step = closing(step + 1);
        } else if (IS("fork")) {
            if (!fork()) {
                thread_count = 0;
                run(step + 2);
                exit(0);
            }
            step = closing(step + 1);
        } else {
            CHECK(IS("exec"));
            size_t count = closing(step + 1) - (step + 2);
            char *words[256] = {0};
            CHECK(!execvp(step[2], memcpy(words, step + 2, count * sizeof *words)));
        }
    }
    return NULL;
}

int main(int argc, char **argv) {
    run(argv + (argc > 0));
    return 0;
}
