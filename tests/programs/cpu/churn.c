/* Each thread starts the next and then ends, so at any moment one is being born. At a byte of input
 * the chains stop, and the last thread of each spins. */
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/prctl.h>

#include "work.h"

#define CHAINS 4
#define IDLERS 100

static atomic_int stopping;
static sem_t done;

static void start(void *(*body)(void *)) {
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, body, NULL));
    pthread_detach(thread);
}

KEPT static void last_of_chain(void) {
    prctl(PR_SET_NAME, "last");
    SPIN(50);
}

static void *link_of_chain(void *unused) {
    usleep(200);
    if (stopping) {
        last_of_chain();
        sem_post(&done);
    } else {
        start(link_of_chain);
    }
    return unused;
}

/* These make the attach take long enough for many births. */
static void *idle(void *unused) {
    pause();
    return unused;
}

int main(void) {
    sem_init(&done, 0, 0);
    for (int i = 0; i < IDLERS; i++)
        start(idle);
    for (int i = 0; i < CHAINS; i++)
        start(link_of_chain);
    await_input();
    stopping = 1;
    for (int i = 0; i < CHAINS; i++)
        sem_wait(&done);
    await_input();
    return 0;
}
