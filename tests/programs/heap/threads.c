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

int main(int argc, char **argv) {
    MODE(adjacent_stacks);
    return 2;
}
