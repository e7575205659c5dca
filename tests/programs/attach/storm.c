/* Threads that allocate, fork, load a library, compute and wait, without pause until the input
 * ends. Each checks its own results, so the output is the same whatever happens meanwhile. */
#include <dlfcn.h>
#include <math.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/epoll.h>
#include <time.h>

#include "heap/common.h"

static volatile int is_over;
static const char *plugin_path;

static void *allocate(void *unused) {
    unsigned char *blocks[256] = {0};
    size_t sizes[256] = {0};
    for (uint64_t state = (uintptr_t)blocks; !is_over;) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        size_t slot = state >> 56, size = 1 + (state >> 32) % (state & 1 << 20 ? 200 : 5000);
        CHECK(!blocks[slot] || (*blocks[slot] == slot && blocks[slot][sizes[slot] - 1] == slot));
        if (state & 1 << 21)
            free(blocks[slot]), blocks[slot] = state & 1 << 22 ? malloc(size) : calloc(1, size);
        else
            blocks[slot] = realloc(blocks[slot], size);
        *blocks[slot] = blocks[slot][(sizes[slot] = size) - 1] = slot;
    }
    for (int i = 0; i < 256; i++)
        free(blocks[i]);
    return unused;
}

static void *fork_children(void *unused) {
    while (!is_over) {
        int status, pid = fork();
        if (!pid)
            free(use(malloc(77))), _exit(7);
        CHECK(waitpid(pid, &status, 0) == pid && status == 7 << 8);
    }
    return unused;
}

static void *load(void *unused) {
    while (!is_over) {
        void *plugin = dlopen(plugin_path, RTLD_NOW);
        CHECK(plugin);
        free(((char *(*)(void))dlsym(plugin, "make"))());
        CHECK(!dlclose(plugin));
    }
    return unused;
}

/* It keeps its state in vector registers. */
APART double sum(void) {
    typedef double vector __attribute__((vector_size(32)));
    vector total = {0}, step = {1.5, 2.25, 3.125, 4.0625};
    for (int i = 0; i < 100000; i++)
        total = total * 0.999 + step;
    return total[0] + total[1] + total[2] + total[3];
}

static void *compute(void *unused) {
    double first = sum();
    for (errno = EDOM; !is_over; usleep(100))
        CHECK(sum() == first && errno == EDOM);
    return unused;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static void *wait_in_turn(void *unused) {
    int poller = epoll_create1(0);
    sigset_t mask, after;
    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR2);
    pthread_sigmask(SIG_BLOCK, &mask, NULL);
    while (!is_over) {
#ifdef MAY_BE_INTERRUPTED /* a tracer that is killed cannot make these two calls go on */
        CHECK(poller >= 0 && !poll(NULL, 0, 5) && !usleep(5000) && now());
#else
        double before = now();
        CHECK(!epoll_wait(poller, &(struct epoll_event){0}, 1, 5));
        CHECK(!poll(NULL, 0, 5) && !usleep(5000));
        CHECK(sigtimedwait(&mask, NULL, &(struct timespec){0, 5000000}) < 0 && errno == EAGAIN);
        CHECK(now() - before >= 0.02);
#endif
        pthread_sigmask(SIG_SETMASK, NULL, &after);
        CHECK(sigismember(&after, SIGUSR2) && !sigismember(&after, SIGUSR1));
    }
    return unused;
}

static void *start_threads(void *unused) {
    while (!is_over)
        pthread_join(start(use, NULL), NULL), usleep(200);
    return unused;
}

static void *run_all(void *unused) {
    void *(*const jobs[])(void *) = {allocate, allocate,     fork_children, load,
                                     compute,  wait_in_turn, start_threads};
    pthread_t threads[7];
    for (int i = 0; i < 7; i++)
        threads[i] = start(jobs[i], NULL);
    char byte;
    dprintf(1, "%d\n", getpid());
    CHECK(read(0, &byte, 1) == 0);
    is_over = 1;
    for (int i = 0; i < 7; i++)
        pthread_join(threads[i], NULL);
    return unused;
}

static void end_soon(int number) {
    is_over = number;
}

/* `alone` has one thread, which allocates and never waits. That of `sums` computes. */
int main(int argc, char **argv) {
    plugin_path = argv[argc - 1];
    if (strcmp(argv[1], "threads")) {
        signal(SIGTERM, end_soon);
        dprintf(1, "%d\n", getpid());
        (strcmp(argv[1], "sums") ? allocate : compute)(NULL);
    } else {
        run_all(NULL);
    }
    printf("%.6f\n", sum());
}
