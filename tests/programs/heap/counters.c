#include "common.h"

static void *blocks[1000];

APART void fill(int first, int count, size_t size) {
    for (int i = first; i < first + count; i++)
        blocks[i] = malloc(size);
}

APART void empty(int first, int count) {
    for (int i = first; i < first + count; i++)
        free(blocks[i]);
}

APART void peak(void) {
    fill(0, 100, 1001);
    empty(10, 90);
    fill(10, 200, 1002);
    for (int i = 0; i < 7; i++)
        free(use(malloc(1003)));
    empty(60, 150);
    fill(60, 20, 1004);
}

static void *consume(void *unused) {
    empty(0, 990);
    return unused;
}

static void handed_over(void) {
    fill(0, 1000, 1001);
    pthread_join(start(consume, NULL), NULL);
}

static void *brief(void *unused) {
    free(use(malloc(1001)));
    lose(1002);
    return unused;
}

static void short_threads(void) {
    for (int i = 0; i < 1000; i++) {
        pthread_t threads[] = {start(brief, NULL), start(brief, NULL), start(brief, NULL)};
        for (int j = 0; j < 3; j++)
            pthread_join(threads[j], NULL);
    }
}

static void *volatile chain;

/* Each of the 2^depth paths is a stack of its own. */
APART void fan_out(int depth) {
    if (!depth) {
        chain = holding(24, chain);
        return;
    }
    fan_out(depth - 1);
    fan_out(depth - 1);
    use(NULL);
}

static void many_sites(void) {
    fan_out(16);
}

int main(int argc, char **argv) {
    MODE(peak);
    MODE(handed_over);
    MODE(short_threads);
    MODE(many_sites);
    return 2;
}
