/* held SECONDS IDLE WAITING
 *
 * A thread spins while it holds a mutex. Some others idle on a condition variable, and some wait
 * for the mutex. It prints for how long the holder neither ran nor was ready to. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER, quiet = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;

static double seconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

static double still_seconds(void) {
    double queued = 0;
    FILE *file = fopen("/proc/thread-self/schedstat", "r");
    if (!file || fscanf(file, "%*f %lf", &queued) != 1)
        exit(1);
    fclose(file);
    return seconds(CLOCK_MONOTONIC) - seconds(CLOCK_THREAD_CPUTIME_ID) - queued / 1e9;
}

static void *idle(void *unused) {
    pthread_mutex_lock(&quiet);
    while (!pthread_cond_wait(&never, &quiet))
        ;
    return unused;
}

static void *want(void *unused) {
    pthread_mutex_lock(&held);
    return unused;
}

static void *hold(void *context) {
    char **words = context;
    pthread_t thread;
    pthread_mutex_lock(&held);
    for (int i = atoi(words[2]); i--;)
        pthread_create(&thread, NULL, idle, NULL);
    for (int i = atoi(words[3]); i--;)
        pthread_create(&thread, NULL, want, NULL);
    double before = still_seconds(), end = seconds(CLOCK_MONOTONIC) + atof(words[1]);
    while (seconds(CLOCK_MONOTONIC) < end)
        ;
    printf("still %f ran %f\n", still_seconds() - before, seconds(CLOCK_PROCESS_CPUTIME_ID));
    exit(0);
}

int main(int count, char **words) {
    pthread_t holder;
    return count != 4 || pthread_create(&holder, NULL, hold, words) || pthread_join(holder, NULL);
}
