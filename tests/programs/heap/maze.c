/* Takes random paths through frames of every shape, so that different stacks share addresses and
 * leave stale words for each other. Every allocation has its own size, printed with what
 * backtrace() saw. Build it as a fixed-address executable. */
#include <alloca.h>
#include <execinfo.h>

#include "common.h"

static unsigned long state = 1;
static size_t serial;

static unsigned pick(unsigned count) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (state >> 33) % count;
}

APART void wander(int depth);

APART void leaf(void) {
    void *frames[64];
    free(use(malloc(++serial)));
    int count = backtrace(frames, 64);
    printf("%zu", serial);
    for (int i = 1; i < count; i++)
        if ((uintptr_t)frames[i] >> 32 == 0)
            printf(" %zu", (size_t)frames[i] - 1);
    putchar('\n');
}

#define SHAPE(name, locals)      \
    APART void name(int depth) { \
        locals;                  \
        use(room);               \
        wander(depth);           \
        use(room);               \
    }

SHAPE(small, char room[8])
SHAPE(twin, char room[8])
SHAPE(large, char room[72])
SHAPE(dynamic, char *room = alloca(16 * pick(8)))
SHAPE(variable, char room[1 + 16 * pick(8)])
SHAPE(aligned, _Alignas(64) char room[8])
SHAPE(both, _Alignas(128) char room[8]; use(alloca(16 * pick(16))))

static void (*const shapes[])(int) = {small, twin, large, dynamic, variable, aligned, both};

APART void wander(int depth) {
    for (int rounds = 1 + (pick(4) == 0); rounds--;)
        depth ? shapes[pick(7)](depth - 1) : leaf();
    use(NULL);
}

int main(void) {
    while (serial < 6000)
        wander(pick(5));
}
