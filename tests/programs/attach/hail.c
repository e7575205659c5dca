/* Threads wait in calls that the kernel never restarts, while signals that the process ignores keep
 * coming: SIGCHLD from one thread's `children`, or else SIGWINCH. It prints how many waits were
 * broken off. Given a library, another thread keeps loading that, so that the loader's lock is
 * seldom free. */
#include <dlfcn.h>
#include <signal.h>
#include <sys/epoll.h>

#include "heap/common.h"

static int interruptions, is_ready;

static void *wait_for_input(void *unused) {
    int poller = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    CHECK(!epoll_ctl(poller, EPOLL_CTL_ADD, 0, &event));
    while (epoll_wait(poller, &event, 1, -1) < 0)
        COUNT_UP(interruptions);
    return unused;
}

static void *fork_children(void *unused) {
    for (await_count(&is_ready, 1);;) {
        int pid = fork();
        if (!pid)
            usleep(300), _exit(0);
        waitpid(pid, NULL, 0);
    }
    return unused;
}

static void *load(void *path) {
    for (;;)
        dlclose(dlopen(path, RTLD_NOW));
    return NULL;
}

static void keep_resizing(int pid) {
    while (getppid() == pid)
        kill(pid, SIGWINCH), usleep(300);
    _exit(0);
}

int main(int argc, char **argv) {
    int pid = getpid(), has_children = !strcmp(argv[1], "children");
    if (has_children)
        start(fork_children, NULL);
    for (int i = 0; i < 20; i++)
        start(wait_for_input, NULL);
    if (argc > 2)
        start(load, argv[2]);
    /* Not before: pthread_create blocks all signals, and a blocked one is not dropped either. */
    COUNT_UP(is_ready);
    if (!has_children && !fork())
        keep_resizing(pid);
    dprintf(1, "%d\n", pid);
    wait_for_input(NULL);
    dprintf(1, "%d interruptions\n", interruptions);
    _exit(0);
}
