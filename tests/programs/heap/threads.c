/* Threads whose stack or identity is not what it seems. */
#include <ucontext.h>

#include "common.h"

#define STACK (1 << 18)

APART void churn(size_t size, int times) {
    while (times--)
        free(use(malloc(size)));
}

static void coroutine(void) {
    churn(101, 50);
    use(NULL);
}

static void *run_coroutine(void *stack) {
    ucontext_t outside, inside;
    getcontext(&inside);
    inside.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK};
    inside.uc_link = &outside;
    makecontext(&inside, coroutine, 0);
    swapcontext(&outside, &inside);
    CHECK(munmap(stack, STACK) == 0);
    churn(102, 50);
    return NULL;
}

/* No guard page lies between the thread's stack and the coroutine's. */
static void adjacent_stacks(void) {
    char *both = map(2 * STACK);
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    CHECK(pthread_attr_setstack(&attributes, both + STACK, STACK) == 0);
    CHECK(pthread_create(&thread, &attributes, run_coroutine, both) == 0);
    pthread_join(thread, NULL);
}

#define CROWD 80
static pthread_barrier_t everybody;
static int arrived;

static void *in_crowd(void *unused) {
    if (vfork() == 0) {
        churn(101, 1);
        _exit(0);
    }
    CHECK(wait(NULL) > 0);
    COUNT_UP(arrived);
    pthread_barrier_wait(&everybody);
    churn(102, 20000);
    return unused;
}

/* Each thread's first allocation is made by its vfork child, which has another id. */
static void begun_in_vfork(void) {
    pthread_t threads[CROWD];
    pthread_barrier_init(&everybody, NULL, CROWD);
    for (int i = 0; i < CROWD; i++) {
        threads[i] = start(in_crowd, NULL);
        await_count(&arrived, i + 1);
    }
    for (int i = 0; i < CROWD; i++)
        pthread_join(threads[i], NULL);
}

int main(int argc, char **argv) {
    MODE(adjacent_stacks);
    MODE(begun_in_vfork);
    return 2;
}
