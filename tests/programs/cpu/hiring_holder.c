/* The main thread holds a mutex that another waits for, while brief threads come and go. An ignored
 * signal is sent all the while. It prints how many of those threads' calls were interrupted. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>

#define THREADS 800

pthread_mutex_t busy = PTHREAD_MUTEX_INITIALIZER;
static atomic_int is_ready, hired, interrupted;
static int nothing;

static void *want(void *unused) {
    pthread_mutex_lock(&busy);
    return unused;
}

static void *pester(void *unused) {
    while (!is_ready || !kill(getpid(), SIGWINCH))
        usleep(20);
    return unused;
}

static void mask(int how) {
    sigset_t ignored;
    sigemptyset(&ignored);
    sigaddset(&ignored, SIGWINCH);
    pthread_sigmask(how, &ignored, NULL);
}

static void *wait_a_while(void *unused) {
    mask(SIG_UNBLOCK);
    interrupted += epoll_wait(nothing, &(struct epoll_event){0}, 1, 2) < 0 && errno == EINTR;
    return unused;
}

static void *hire(void *unused) {
    for (pthread_t thread; hired < THREADS; hired++) {
        pthread_create(&thread, NULL, wait_a_while, NULL);
        pthread_join(thread, NULL);
    }
    return unused;
}

int main(void) {
    pthread_t thread;
    nothing = epoll_create1(0);
    pthread_mutex_lock(&busy);
    mask(SIG_BLOCK); /* so that only the newest thread can take it from this one */
    pthread_create(&thread, NULL, want, NULL);
    pthread_create(&thread, NULL, pester, NULL);
    pthread_create(&thread, NULL, hire, NULL);
    mask(SIG_UNBLOCK);
    is_ready = 1;
    while (hired < THREADS)
        ;
    printf("%d\n", interrupted);
    return 0;
}
