/* loop THREADS ALLOCATIONS: threads that share the allocations, all made at one site. */
#include <pthread.h>
#include <stdlib.h>

#define KEPT 64

static long each;

static void *churn(void *unused) {
    void *volatile kept[KEPT] = {0};
    for (long i = 0; i < each; i++) {
        free(kept[i % KEPT]);
        kept[i % KEPT] = malloc(16 + i % 7 * 16);
    }
    for (int i = 0; i < KEPT; i++)
        free(kept[i]);
    return unused;
}

int main(int argc, char **argv) {
    int count = argc == 3 ? atoi(argv[1]) : 0;
    if (count < 1)
        return 2;
    each = atol(argv[2]) / count;
    pthread_t threads[count];
    for (int i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, churn, NULL);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
