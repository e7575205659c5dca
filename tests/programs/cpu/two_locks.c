/* two_locks spin|sleep MICROSECONDS SECONDS
 *
 * One thread holds two locks in turn, the first for three times as long, while another waits for
 * each. That one prints how long it was asleep on each, by the kernel's account, and the
 * number of turns. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

pthread_mutex_t long_lock = PTHREAD_MUTEX_INITIALIZER, short_lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t taken, passed;
static atomic_int is_coming;
static int sleeps, account;

static long long clock_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000ll + now.tv_nsec;
}

/* Rises only while this thread neither runs nor is ready to. */
static long long asleep_ns(void) {
    for (long long queued, again = -1, asleep = 0;; again = queued) {
        char text[96] = "";
        if (pread(account, text, sizeof text - 1, 0) <= 0 || sscanf(text, "%*d %lld", &queued) != 1)
            exit(77);
        if (queued == again)
            return asleep;
        asleep = clock_ns(CLOCK_MONOTONIC) - clock_ns(CLOCK_THREAD_CPUTIME_ID) - queued;
    }
}

static void pass(long long ns) {
    long long end = clock_ns(CLOCK_MONOTONIC) + ns;
    if (sleeps)
        nanosleep(&(struct timespec){0, ns}, NULL);
    while (clock_ns(CLOCK_MONOTONIC) < end)
        ;
}

static void call_the_waiter(void) {
    sem_post(&taken);
    while (!atomic_exchange(&is_coming, 0))
        sched_yield();
}

static void hold_long(long long ns) {
    pthread_mutex_lock(&long_lock);
    call_the_waiter();
    pass(ns);
    pthread_mutex_unlock(&long_lock);
}

static void hold_short(long long ns) {
    pthread_mutex_lock(&short_lock);
    call_the_waiter();
    pass(ns);
    pthread_mutex_unlock(&short_lock);
}

static void holds_nothing(long long ns) {
    sem_wait(&passed);
    pass(ns);
}

static void *hold(void *unit) {
    prctl(PR_SET_TIMERSLACK, 1);
    for (;;) {
        hold_long(3 * (long)unit);
        holds_nothing((long)unit / 8);
        hold_short((long)unit);
        holds_nothing((long)unit / 8);
    }
    return NULL;
}

static long long wait_for(pthread_mutex_t *lock) {
    sem_wait(&taken);
    long long before = asleep_ns();
    is_coming = 1;
    pthread_mutex_lock(lock);
    pthread_mutex_unlock(lock);
    long long waited = asleep_ns() - before;
    sem_post(&passed);
    return waited;
}

int main(int count, char **words) {
    pthread_t holder;
    if (count != 4)
        return 2;
    sleeps = !strcmp(words[1], "sleep");
    account = open("/proc/thread-self/schedstat", O_RDONLY);
    sem_init(&taken, 0, 0);
    sem_init(&passed, 0, 0);
    pthread_create(&holder, NULL, hold, (void *)(atol(words[2]) * 1000));
    long long on_long = 0, on_short = 0, turns = 0;
    for (long long enough = atof(words[3]) * 1e9; on_long + on_short < enough; turns++) {
        on_long += wait_for(&long_lock);
        on_short += wait_for(&short_lock);
    }
    printf("%lld %lld %lld\n", on_long, on_short, turns);
    return 0;
}
