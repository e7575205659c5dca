/* crowd PROCESSES STACKS: each process allocates from STACKS stacks that no other process has.
 * A stack is a walk of 24 calls among 64 functions: the first 14 as in a program's outer layers,
 * with few ways to go, and the last 10 at random. One block in a hundred is lost. */
#include <stdint.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define DEPTH 24
#define OUTER 14
#define AT_ONCE 4

typedef void *step(uint64_t path, int depth);
static step *const steps[64];
static volatile uint64_t work;

static uint64_t mix(uint64_t x) {
    x = (x ^ x >> 31) * 0x9e3779b97f4a7c15;
    return (x ^ x >> 29) * 0xbf58476d1ce4e5b9;
}

static unsigned next_step(uint64_t path, int depth) {
    uint64_t choice = depth < OUTER ? mix(path) >> (64 - depth / 2 - 1) : path;
    return mix(choice * DEPTH + depth) >> 58;
}

#define STEP(name)                                                                     \
    __attribute__((noinline)) static void *step_##name(uint64_t path, int depth) {     \
        for (int i = 0; i < 100; i++)                                                  \
            work += 0##name;                                                           \
        void *block = depth == DEPTH ? malloc(16 + mix(path) % 4000)                   \
                                     : steps[next_step(path, depth)](path, depth + 1); \
        work++; /* so that the call is no jump */                                      \
        return block;                                                                  \
    }
#define NAME(name) step_##name,
#define EIGHT(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define HALF(X, a, b, c, d) EIGHT(X, a) EIGHT(X, b) EIGHT(X, c) EIGHT(X, d)

HALF(STEP, 0, 1, 2, 3)
HALF(STEP, 4, 5, 6, 7)
static step *const steps[64] = {HALF(NAME, 0, 1, 2, 3) HALF(NAME, 4, 5, 6, 7)};

static void run(uint64_t first, int stacks) {
    void **blocks = malloc(stacks * sizeof *blocks);
    for (int i = 0; i < stacks; i++)
        blocks[i] = steps[0](first + i, 1);
    for (int i = 0; i < stacks; i++)
        if (i % 100)
            free(blocks[i]);
    free(blocks);
    _exit(0);
}

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    int processes = atoi(argv[1]), stacks = atoi(argv[2]);
    for (int i = 0; i < processes; i++) {
        if (i >= AT_ONCE)
            wait(NULL);
        if (fork() == 0)
            run((uint64_t)i * stacks, stacks);
    }
    while (wait(NULL) > 0)
        ;
    return 0;
}
