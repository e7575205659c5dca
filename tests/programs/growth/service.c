/* A busy service whose memory moves in every way at once.
 * Usage: service SECONDS [leak|map|fragment|touch]
 *
 * It runs by the clock and not by a count, so its shapes are the same on a slow machine. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define REQUESTS_PER_SECOND 40000
#define LEAK_BYTES 48
#define LEAKS_PER_SECOND 100
#define MAPPINGS_PER_SECOND 20
#define CACHE_SLOTS 8192
#ifndef CROWD
#define CROWD 1024
#endif
#define HOLE_BYTES 30000
#define HOLES_PER_SECOND 100

static void *volatile sink;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static void *touched(void *block, size_t size) {
    return memset(block, 1, size);
}

/* Fills in the first 40% of the run, and from then on evicts. */
static void cache_put(double part) {
    static void *slots[CACHE_SLOTS];
    static size_t used;
    size_t wanted = part < 0.4 ? part / 0.4 * CACHE_SLOTS + 1 : CACHE_SLOTS;
    do {
        size_t slot = used < wanted ? used++ : (size_t)rand() % used, size = 1024 + rand() % 2048;
        free(slots[slot]);
        slots[slot] = touched(malloc(size), size);
    } while (used < wanted);
}

static void batch_add(double part) {
    static void *batch[1001];
    static size_t count;
    size_t wanted = (size_t)(part * 7000) % 1000;
    while (count > wanted)
        free(batch[--count]);
    while (count < wanted)
        batch[count++] = malloc(4000);
}

static void load_table(void) {
    static void *table;
    if (!table)
        table = malloc(5 << 20);
}

/* The bits of `path` choose the stack, so requests in flight are spread over CROWD sites. */
static void *route(unsigned path, unsigned bit) {
    if (bit == CROWD)
        return malloc(1 + rand() % 20000);
    if (path & bit)
        return route(path, bit << 1);
    return route(path, bit << 1);
}

static void serve_request(void) {
    static void *in_flight[CROWD];
    unsigned path = rand() % CROWD;
    free(in_flight[path]);
    in_flight[path] = route(path, 1);
}

static void remember_session(void) {
    sink = malloc(LEAK_BYTES);
}

static void map_buffer(void) {
    sink = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* Each block shrinks to one byte, which leaves a hole just too small for the next. */
static void fragment(void) {
    static void *last;
    void *block = touched(malloc(HOLE_BYTES), HOLE_BYTES);
    sink = realloc(last, 1);
    last = block;
}

static void touch_static(size_t step) {
    static char table[256 << 20];
    sink = touched(table + step * HOLE_BYTES % (sizeof table - HOLE_BYTES), HOLE_BYTES);
}

int main(int argc, char **argv) {
    double seconds = atof(argv[1]), start = now();
    const char *mode = argc > 2 ? argv[2] : "";
    size_t served = 0, leaked = 0, mapped = 0, rounds = 0;
    for (double age; (age = now() - start) < seconds; usleep(1000)) {
        if (!strcmp(mode, "fragment") || !strcmp(mode, "touch")) {
            for (; rounds < age * HOLES_PER_SECOND; rounds++)
                *mode == 'f' ? fragment() : touch_static(rounds);
            continue;
        }
        for (; served < age * REQUESTS_PER_SECOND; served++)
            serve_request();
        cache_put(age / seconds);
        batch_add(age / seconds);
        if (age > seconds * 0.6)
            load_table();
        for (; !strcmp(mode, "leak") && leaked < age * LEAKS_PER_SECOND; leaked++)
            remember_session();
        for (; !strcmp(mode, "map") && mapped < age * MAPPINGS_PER_SECOND; mapped++)
            map_buffer();
    }
    return 0;
}
