#include <ucontext.h>

#include "common.h"

APART void inner(size_t size) {
    lose(size);
    use(NULL);
}

static inline __attribute__((always_inline)) void folded(void) {
    inner(1005);
}

__attribute__((constructor)) static void early(void) {
    inner(1001);
    use(NULL);
}

static void *in_thread(void *unused) {
    inner(1002);
    return use(unused);
}

APART void recurse(int depth, size_t size) {
    depth ? recurse(depth - 1, size) : inner(size);
    use(NULL);
}

static ucontext_t outside, inside;

static void coroutine(void) {
    for (;;) {
        recurse(300, 1004);
        swapcontext(&inside, &outside);
    }
}

static void last_on_its_line(void) {
    inner(1006); /* blamed */
    use(NULL);
}

int main(void) {
    pthread_join(start(in_thread, NULL), NULL);
    recurse(5000, 1003);
    getcontext(&inside);
    inside.uc_stack = (stack_t){.ss_sp = map(1 << 16), .ss_size = 1 << 16};
    makecontext(&inside, coroutine, 0);
    for (volatile int i = 0; i < 2; i++) {
        swapcontext(&outside, &inside);
        inner(1008);
    }
    folded();
    last_on_its_line();
    recurse(20000, 1007);
    return 0;
}
