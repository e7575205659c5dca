/* Events in children of every sort. */
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>

#include "common.h"

static void tick(int i) {
    MARK(tick, i);
}

static void in_child(pid_t child, int i) {
    if (!child)
        tick(i), _exit(0);
    CHECK(status_of(child) == 0);
    tick(i + 1);
}

static void each(void) {
    tick(0);
    in_child(fork(), 1);
    in_child(_Fork(), 3);
    in_child(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0), 5);
    if (!fork()) {
        MARK(only_in_child, 7);
        in_child(fork(), 8);
        execl("/proc/self/exe", "forks", "once", NULL);
    }
    wait(NULL);
    MARK(only_in_parent, 11);
}

static void once(void) {
    tick(10);
}

/* The child first fires when the collector has seen its parent end. */
static void orphan(void) {
    pid_t parent = getpid();
    tick(0);
    if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0))
        return;
    while (kill(parent, 0) == 0)
        usleep(1000);
    usleep(50000);
    tick(1);
    _exit(0);
}

static void *lend(void *unused) {
    if (!vfork()) {
        FORKTAIL_EVENT(app, borrowed);
        _exit(0);
    }
    tick(1);
    return unused;
}

static void borrowing(void) {
    pthread_t thread;
    tick(0);
    pthread_create(&thread, NULL, lend, NULL);
    pthread_join(thread, NULL);
}

static volatile int done;

static void *chatter(void *unused) {
    for (; !done; sched_yield())
        FORKTAIL_EVENT(other, chatter);
    return unused;
}

static void busy(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, chatter, NULL);
    for (int i = 0; i < 100; i += 2)
        in_child(fork(), i);
    done = 1;
    pthread_join(thread, NULL);
}

static void strict(void) {
    for (int i = 0; i < 3; i++) {
        FORKTAIL_EVENT(app, tick, FT_I32(i, i));
        if (!i && prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT))
            exit(77);
    }
    syscall(SYS_exit, 0);
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    SCENE(each) SCENE(once) SCENE(orphan) SCENE(borrowing) SCENE(busy) SCENE(strict) return 2;
}
