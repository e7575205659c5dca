/* One thread cannot be stopped, and a later one waits in a call that a stop breaks off. A failed
 * exec has forktail try to stop them both. Prints what that call returned. */
#include <pthread.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

static int ready[2], release[2];
static pid_t waiter;

static void *wait_for_vfork_child(void *unused) {
    char byte;
    if (!vfork())
        _exit(syscall(SYS_write, ready[1], "", 1) != syscall(SYS_read, release[0], &byte, 1));
    return unused;
}

/* With a child, it is stopped at the same time as the other. */
static void *wait_in_epoll(void *unused) {
    if (!fork())
        _exit(0);
    struct epoll_event event = {.events = EPOLLIN};
    int poller = epoll_create1(0);
    epoll_ctl(poller, EPOLL_CTL_ADD, release[0], &event);
    __atomic_store_n(&waiter, gettid(), __ATOMIC_SEQ_CST);
    printf("%d\n", epoll_wait(poller, &event, 1, -1));
    return unused;
}

static int waiter_sleeps(void) {
    char path[64], state = 0;
    sprintf(path, "/proc/self/task/%d/stat", __atomic_load_n(&waiter, __ATOMIC_SEQ_CST));
    FILE *stat = fopen(path, "r");
    int found = stat && fscanf(stat, "%*d %*s %c", &state) == 1;
    if (stat)
        fclose(stat);
    return found && state == 'S';
}

int main(void) {
    pthread_t threads[2];
    char byte;
    if (pipe(ready) || pipe(release) ||
        pthread_create(&threads[0], NULL, wait_for_vfork_child, NULL) ||
        read(ready[0], &byte, 1) != 1 || pthread_create(&threads[1], NULL, wait_in_epoll, NULL))
        return 1;
    while (!waiter_sleeps())
        usleep(1000);
    execl("/", "folder", (char *)NULL);
    if (write(release[1], "ab", 2) != 2)
        return 1;
    return pthread_join(threads[0], NULL) || pthread_join(threads[1], NULL);
}
