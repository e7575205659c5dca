/* A service whose heap stays the same size until its input ends: short-lived threads replace its
 * blocks, from 256 stacks. */
#include <poll.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

#define SLOTS 100000
#define REQUESTS 2000

static char *slots[SLOTS];
static volatile unsigned odd_turns, even_turns;

static __attribute__((noinline)) char *route(unsigned path, size_t size) {
    char *block;
    if (path == 1)
        block = malloc(size), *block = 1;
    else if (path & 1)
        odd_turns++, block = route(path >> 1, size), odd_turns--;
    else
        even_turns++, block = route(path >> 1, size), even_turns += 2;
    return block;
}

static void *serve(void *unused) {
    static uint64_t state;
    for (int i = 0; i < REQUESTS; i++) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        size_t slot = (state >> 32) % SLOTS;
        free(slots[slot]);
        slots[slot] = route(256 | state >> 56, 16 + slot % 500);
    }
    return unused;
}

int main(void) {
    for (pthread_t thread; !poll(&(struct pollfd){0, POLLIN, 0}, 1, 2);)
        if (pthread_create(&thread, NULL, serve, NULL) || pthread_join(thread, NULL))
            return 1;
}
