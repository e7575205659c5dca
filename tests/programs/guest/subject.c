/* Everything in the agent that depends on the architecture, in one program. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noinline))

void *volatile sink, *volatile kept;
static volatile int waiter, after_call;

APART static void lose(size_t size) {
    sink = malloc(size);
    sink = NULL;
}

APART static void on_signal(int number) {
    lose(1001);
    after_call = number;
}

APART static void with_array(int length) {
    volatile char array[length];
    array[0] = 1;
    lose(1002);
    after_call = array[0];
}

APART static void recurse(int depth) {
    depth ? recurse(depth - 1) : lose(1003);
    after_call = depth;
}

static void *wait_for_nothing(void *unused) {
    void *volatile held = malloc(1004);
    int poller = epoll_create(1);
    waiter = syscall(SYS_gettid);
    epoll_wait(poller, &(struct epoll_event){0}, 1, -1);
    _exit(held ? 7 : 8); /* the scan's stop showed through */
    return unused;
}

static int is_asleep(int tid) {
    char path[64], line[256] = "";
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", tid);
    FILE *file = fopen(path, "r");
    int asleep = file && fgets(line, sizeof line, file) && strstr(line, ") S ");
    if (file)
        fclose(file);
    return asleep;
}

static void await_waiter(void) {
    while (!waiter || !is_asleep(waiter))
        usleep(1000);
}

int main(int argc, char **argv) {
    if (argc > 1) {
        lose(1005);
        return 0;
    }
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
    with_array(100 * argc);
    with_array(5000 * argc);
    recurse(300);
    if (vfork() == 0)
        _exit(execl(argv[0], argv[0], "child", NULL));
    wait(NULL);

    kept = aligned_alloc(65536, 2 * 65536);
    mprotect(kept, 65536, PROT_NONE);
    pthread_t thread;
    pthread_create(&thread, NULL, wait_for_nothing, NULL);
    await_waiter();
    execl("/proc", "a folder cannot be run", NULL);
    await_waiter();
    return dlopen("libc.so.6", RTLD_NOW | RTLD_DEEPBIND) == NULL;
}
