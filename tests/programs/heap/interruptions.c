/* Handlers that run at awkward moments, or never return. */
#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/time.h>

#include "common.h"

static sigjmp_buf timed_out;
static volatile int jumps;
static const struct itimerval shortly = {.it_value = {0, 300}};

static void *library_at(const void *address) {
    Dl_info found;
    return dladdr(address, &found) ? found.dli_fbase : NULL;
}

/* A jump out of glibc's own malloc would corrupt its thread cache, recorded or not. */
static void jump(int signal, siginfo_t *info, void *context) {
    (void)signal, (void)info;
    mcontext_t *registers = &((ucontext_t *)context)->uc_mcontext;
#ifdef __x86_64__
    void *interrupted = (void *)registers->gregs[REG_RIP];
#else
    void *interrupted = (void *)registers->pc;
#endif
    if (library_at(interrupted) == library_at(gnu_get_libc_version())) {
        setitimer(ITIMER_REAL, &shortly, NULL);
        return;
    }
    jumps++;
    siglongjmp(timed_out, 1);
}

static void jumping(void) {
    free(use(malloc(33)));
    sigaction(SIGALRM, &(struct sigaction){.sa_sigaction = jump, .sa_flags = SA_SIGINFO}, NULL);
    sigsetjmp(timed_out, 1);
    if (jumps < 100) {
        setitimer(ITIMER_REAL, &shortly, NULL);
        for (;;)
            free(use(malloc(33)));
    }
    lose(1001);
}

static volatile int handled;

static void allocate(int signal) {
    (void)signal;
    lose(2001);
    handled = 1;
}

/* On one CPU the signal is there before fork has returned in the child. */
static void signalled_at_birth(void) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
    signal(SIGUSR1, allocate);
    for (int i = 0; i < 5; i++) {
        int status, child = fork();
        if (child == 0) {
            while (!handled)
                usleep(200);
            lose(2002);
            return;
        }
        CHECK(kill(child, SIGUSR1) == 0 && waitpid(child, &status, 0) == child && status == 0);
    }
}

static volatile int forks, is_child;
static const struct itimerval soon = {.it_value = {0, 100}};

static void fork_and_return(int signal) {
    (void)signal;
    int status, child = _Fork();
    if (child == 0) {
        is_child = 1;
        free(use(malloc(701)));
        return;
    }
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    if (++forks < 20)
        setitimer(ITIMER_REAL, &soon, NULL);
}

/* Each path is a new stack, so that the signal mostly finds the agent making a site. */
APART void descend(unsigned path, int depth) {
    if (!depth) {
        free(use(malloc(33)));
    } else if (path & 1) {
        descend(path / 2, depth - 1);
        use(NULL);
    } else {
        descend(path / 2, depth - 1);
        use(&path);
    }
}

static void forking(void) {
    free(use(malloc(701)));
    descend(0, 0);
    signal(SIGALRM, fork_and_return);
    setitimer(ITIMER_REAL, &soon, NULL);
    for (unsigned path = 0; forks < 20 && !is_child; path++)
        descend(path, 16);
    if (is_child)
        lose(2001);
}

static volatile unsigned next_path;

static void jump_often(void (*work)(void)) {
    sigaction(SIGALRM, &(struct sigaction){.sa_sigaction = jump, .sa_flags = SA_SIGINFO}, NULL);
    jumps = 0;
    sigsetjmp(timed_out, 1);
    if (jumps < 300) {
        setitimer(ITIMER_REAL, &soon, NULL);
        for (;;)
            work();
    }
}

static void new_site(void) {
    descend(next_path++, 20);
}

static void new_mapping(void) {
    munmap(map(4096), 4096);
}

/* A wait for a lock is a sleep, which the kernel counts. */
static void *count_waits(void *unused) {
    struct rusage before, after;
    getrusage(RUSAGE_THREAD, &before);
    for (int i = 0; i < 20; i++)
        new_site();
    new_mapping();
    getrusage(RUSAGE_THREAD, &after);
    CHECK(after.ru_nvcsw - before.ru_nvcsw < 100);
    return unused;
}

static void jumping_from_locks(void) {
    new_site();
    jump_often(new_site);
    jump_often(new_mapping);
    pthread_join(start(count_waits, NULL), NULL);
}

static uintptr_t main_frame;

static void check_stack(int signal) {
    char large[200000];
    CHECK(main_frame - (uintptr_t)memset(use(large), signal, sizeof large) < 2 * sizeof large);
    if (++handled < 300)
        setitimer(ITIMER_REAL, &soon, NULL);
}

/* As a garbage collector's handler does, this one counts on being on its thread's stack. */
static void handler_needs_its_stack(void) {
    main_frame = (uintptr_t)__builtin_frame_address(0);
    signal(SIGALRM, check_stack);
    setitimer(ITIMER_REAL, &soon, NULL);
    while (handled < 300)
        new_mapping();
}

int main(int argc, char **argv) {
    MODE(jumping);
    MODE(signalled_at_birth);
    MODE(forking);
    MODE(jumping_from_locks);
    MODE(handler_needs_its_stack);
    return 2;
}
