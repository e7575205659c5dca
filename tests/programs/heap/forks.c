#include "common.h"

static void *volatile freed_by_child, *volatile kept_by_child;
static void **volatile holder, **volatile container, **volatile large_holder;

static void grandchild(void) {
    free(kept_by_child);
    ((void **)holder[0])[0] = malloc(3001);
    lose(3002);
}

static void child(void) {
    free(freed_by_child);
    holder[0] = calloc(1, 2001);
    large_holder[300000] = malloc(2002);
    container[8] = malloc(2003);
    free(container);
    kept_by_child = malloc(2004);
    lose(2005);
    scrub();
    in_child(grandchild);
}

static void generations(void) {
    lose(1001);
    freed_by_child = malloc(1002);
    holder = calloc(1, 1003);
    container = calloc(1, 1004);
    large_holder = calloc(1, 3000000);
    scrub();
    in_child(child);
}

static void **volatile list;

static void worker(void) {
    void **node = list;
    for (int i = 0; i < 100000; i++)
        node = *node;
    node[1] = malloc(2001);
    lose(2002);
}

static void large_parent(void) {
    for (int i = 0; i < 300000; i++)
        list = holding(32, list);
    for (int i = 0; i < 5; i++)
        in_child(worker);
}

static int running, stop;

static void *churn(void *unused) {
    COUNT_UP(running);
    for (size_t i = 0; !__atomic_load_n(&stop, __ATOMIC_RELAXED); i++) {
        free(realloc(use(malloc(16 + i % 300)), 400));
        if (i % 64 == 0)
            munmap(map(4096), 4096);
    }
    return unused;
}

static void brief_child(void) {
    munmap(map(4096), 4096);
    lose(2001);
}

static void among_threads(void) {
    pthread_t threads[] = {start(churn, NULL), start(churn, NULL)};
    await_count(&running, 2);
    for (int i = 0; i < 40; i++)
        in_child(brief_child);
    COUNT_UP(stop);
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
}

int main(int argc, char **argv) {
    MODE(generations);
    MODE(large_parent);
    MODE(among_threads);
    return 2;
}
