/* Sites whose true totals are known. Each gets about 4,000 samples at a mean of 4 KiB. */
#include "common.h"

static void *volatile kept[8192];

APART void tiny(void) {
    for (int i = 0; i < 1000000; i++)
        free(use(malloc(16)));
}

APART void near_the_mean(void) {
    for (int i = 0; i < 6000; i++)
        kept[i] = calloc(1, 2700);
}

APART void large(void) {
    for (int i = 0; i < 10; i++)
        lose(100001);
}

APART void growing(void) {
    void *block = NULL;
    for (int i = 0; i < 80000; i++)
        block = realloc(block, 100 + i % 2 * 200);
    free(block);
}

/* One that counted bytes from the same start in every thread would never reach these. */
static void *brief(void *unused) {
    for (int i = 0; i < 4; i++)
        lose(1000);
    return unused;
}

int main(void) {
    tiny();
    near_the_mean();
    large();
    growing();
    for (int i = 0; i < 4000; i++)
        pthread_join(start(brief, NULL), NULL);
}
