/* A large random graph, most of it lost. Prints how many of its blocks are reachable, lost and
 * indirectly lost, by valgrind's rules. Only the blocks hold true pointers to each other. */
#include "common.h"

#define COUNT 400000
#define ROOTS 50000
#define HIDE(pointer) (~(uintptr_t)(pointer))

enum { LOST, REACHABLE, INDIRECT };

static uintptr_t hidden[COUNT];
static int edges[COUNT][2], order[COUNT], work[COUNT];
static char marks[COUNT];
static void **volatile roots;

static void spread(int from, int mark) {
    int count = 0;
    for (work[count++] = from; count;) {
        const int *next = edges[work[--count]];
        for (int i = 0; i < 2; i++)
            if (next[i] >= 0 && next[i] != from && marks[next[i]] == LOST)
                marks[work[count++] = next[i]] = mark;
    }
}

static int by_address(const void *a, const void *b) {
    return hidden[*(const int *)a] > hidden[*(const int *)b] ? -1 : 1;
}

APART void weave(void) {
    roots = calloc(ROOTS, sizeof *roots);
    for (int i = 0; i < COUNT; i++)
        hidden[order[i] = i] = HIDE(calloc(1, rand() % 8 ? 24 : 200));
    for (int i = 0; i < 2 * COUNT; i++)
        if ((edges[i / 2][i % 2] = rand() % 5 < 2 ? rand() % COUNT : -1) >= 0)
            ((uintptr_t *)HIDE(hidden[i / 2]))[i % 2] = HIDE(hidden[edges[i / 2][i % 2]]);
    for (int i = 0; i < ROOTS; i++) {
        roots[i] = (void *)HIDE(hidden[i]);
        marks[i] = REACHABLE;
        spread(i, REACHABLE);
    }
}

/* Across a multiple of 256 MiB, some pointers' low bytes equal the heap's high ones. */
static void move_the_heap(void) {
    uintptr_t at = (uintptr_t)sbrk(0), wanted = (248 << 20) + at % (4 << 20);
    CHECK(sbrk((wanted - at) % (256 << 20)) != (void *)-1);
}

int main(void) {
    move_the_heap();
    weave();
    scrub();
    qsort(order, COUNT, sizeof *order, by_address);
    for (int i = 0; i < COUNT; i++)
        if (marks[order[i]] == LOST)
            spread(order[i], INDIRECT);
    int counts[3] = {0};
    for (int i = 0; i < COUNT; i++)
        counts[(int)marks[i]]++;
    /* Two numbers side by side could pass for an address. */
    explicit_bzero(hidden, sizeof hidden);
    explicit_bzero(edges, sizeof edges);
    explicit_bzero(order, sizeof order);
    explicit_bzero(work, sizeof work);
    dprintf(1, "%d %d %d\n", counts[REACHABLE] + 1, counts[LOST], counts[INDIRECT]);
}
