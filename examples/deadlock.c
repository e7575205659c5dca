/* A parent waits for a child whose two threads took the same two locks in opposite orders. */
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_mutex_t accounts = PTHREAD_MUTEX_INITIALIZER, journal = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_hold_one;

static void *transfer(void *unused) {
    pthread_mutex_lock(&accounts);
    pthread_barrier_wait(&both_hold_one);
    pthread_mutex_lock(&journal);
    return unused;
}

static void audit(void) {
    pthread_mutex_lock(&journal);
    pthread_barrier_wait(&both_hold_one);
    pthread_mutex_lock(&accounts);
}

int main(void) {
    if (fork() == 0) {
        pthread_t thread;
        alarm(60); /* so that it is not left behind for good */
        pthread_barrier_init(&both_hold_one, NULL, 2);
        pthread_create(&thread, NULL, transfer, NULL);
        audit();
    }
    return wait(NULL) < 0;
}
