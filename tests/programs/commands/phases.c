/* Three phases, one after the other: the main thread, a named thread and a child. Then it waits. */
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void spin(long milliseconds) {
    for (clock_t end = clock() + milliseconds * 1000; clock() < end;)
        for (volatile int i = 0; i < 200000; i++) { /* the hot line */
        }
}

static void descend(int depth) {
    depth ? descend(depth - 1) : spin(100);
}

static void first(void) {
    spin(300); /* the first call */
}

static void *second(void *unused) {
    prctl(PR_SET_NAME, "helper");
    descend(20);
    return unused;
}

static void nap(void) {
    usleep(300000);
}

int main(void) {
    pthread_t thread;
    first();
    pthread_create(&thread, NULL, second, NULL);
    pthread_join(thread, NULL);
    if (fork() == 0) {
        prctl(PR_SET_NAME, "child");
        spin(200);
        return 0;
    }
    wait(NULL);
    nap();
    return 0;
}
