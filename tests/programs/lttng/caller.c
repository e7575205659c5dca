/* Calls a tracepoint that a library defines. A thread is still inside it when LTTng's destructors
 * run, and leaves it afterwards. */
#include <pthread.h>
#include <semaphore.h>

#include "lttng/shop.h"

static sem_t inside, may_leave;
static pthread_t thread;

static int stay_inside(void) {
    sem_post(&inside);
    return sem_wait(&may_leave);
}

static void *fire(void *unused) {
    lttng_ust_tracepoint(shop, during, stay_inside);
    return unused;
}

__attribute__((destructor(101))) static void let_it_out(void) {
    sem_post(&may_leave);
    pthread_join(thread, NULL);
}

int main(void) {
    sem_init(&inside, 0, 0);
    sem_init(&may_leave, 0, 0);
    pthread_create(&thread, NULL, fire, NULL);
    return sem_wait(&inside);
}
