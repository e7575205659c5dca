/* Usage: SEED. Processes and named threads that call each other's functions at random, in phases,
 * and that spin, sleep, allocate, keep and lose memory on the way. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define PHASES 4
#define WALKS 60
#define KEPT 32

struct walker {
    unsigned seed, phase;
    void *kept[KEPT];
};

struct walker walkers[3];
static void *volatile sink;

static void wander(struct walker *walker, int depth);

static void work(struct walker *walker) {
    size_t size = 1 + rand_r(&walker->seed) % (3000 << walker->phase % 3);
    void **place = &walker->kept[rand_r(&walker->seed) % KEPT];
    switch (rand_r(&walker->seed) % 8) {
    case 0:
        sink = malloc(size);
        break;
    case 1:
        sink = strdup("in a library");
        break;
    case 2:
    case 3:
        free(*place);
        *place = malloc(size);
        break;
    default:
        free(calloc(1, size));
    }
    for (volatile int i = 0; i < 15000; i++)
        continue;
}

#define PLACE(name)                                      \
    static void name(struct walker *walker, int depth) { \
        work(walker);                                    \
        if (depth)                                       \
            wander(walker, depth - 1);                   \
    }
PLACE(north)
PLACE(north_east)
PLACE(east)
PLACE(south)
PLACE(west)

static void wander(struct walker *walker, int depth) {
    static void (*const places[])(struct walker *, int) = {north, north_east, east, south, west};
    places[(walker->phase + rand_r(&walker->seed) % 3) % 5](walker, depth);
}

static void *live(void *argument) {
    struct walker *walker = argument;
    if (walker != walkers)
        prctl(PR_SET_NAME, walker == walkers + 1 ? "left" : "right");
    for (; walker->phase < PHASES; walker->phase++) {
        for (int i = 0; i < WALKS; i++)
            wander(walker, rand_r(&walker->seed) % 5);
        usleep(50000 + rand_r(&walker->seed) % 150000);
    }
    return NULL;
}

static void run(unsigned seed) {
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        walkers[i].seed = 3 * seed + i;
    for (int i = 1; i < 3; i++)
        pthread_create(&threads[i], NULL, live, &walkers[i]);
    live(walkers);
    for (int i = 1; i < 3; i++)
        pthread_join(threads[i], NULL);
}

int main(int argc, char **argv) {
    unsigned seed = argc > 1 ? atoi(argv[1]) : 1;
    for (int children = 1 + rand_r(&seed) % 2; children--;) {
        unsigned own = rand_r(&seed);
        if (fork() == 0) {
            usleep(own % 200000);
            run(own);
            exit(0);
        }
    }
    run(seed);
    while (wait(NULL) > 0)
        continue;
    return 0;
}
