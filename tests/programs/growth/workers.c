/* Three forked workers, in one of these ways:
 *
 *   turns   each takes 8 MiB and ends before the next starts
 *   leak    each leaks at two sites, a step for each line of input, which it answers
 *   shared  each touches more of the parent's shared memory at each step
 *   chunks  the same, but 2 MiB at every eighth step, as huge pages make it seem
 *   file    each reads more of a mapped file at each step
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define WORKERS 3
#define AREA_BYTES (24 << 20)
#define STEP_BYTES (256 << 10)
#define CHUNK_BYTES (2 << 20)

static void *volatile sink;
static volatile char *area;

static void leak_much(void) {
    sink = malloc(3000);
}

static void leak_little(void) {
    sink = malloc(1000);
}

static void work(const char *way, int orders, int answers) {
    char order;
    free(sink = malloc(1)); /* the memory of a fork is followed from its first allocation */
    for (size_t at = 0; read(orders, &order, 1) == 1; at = (at + STEP_BYTES) % AREA_BYTES) {
        if (!area) {
            leak_much();
            leak_little();
        }
        size_t bytes = strcmp(way, "chunks") ? STEP_BYTES : at % CHUNK_BYTES ? 0 : CHUNK_BYTES;
        for (size_t page = at; area && page < at + bytes; page += 4096)
            if (strcmp(way, "file"))
                area[page] = 1;
            else
                order += area[page];
        if (write(answers, &order, 1) != 1)
            break;
    }
}

static void take_turns(void) {
    for (int i = 0; i < WORKERS; i++) {
        if (fork() == 0) {
            sink = malloc(8 << 20);
            exit(0);
        }
        wait(NULL);
    }
}

int main(int argc, char **argv) {
    const char *way = argc > 1 ? argv[1] : "turns";
    if (!strcmp(way, "turns"))
        return take_turns(), 0;
    if (!strcmp(way, "shared") || !strcmp(way, "chunks"))
        area = mmap(NULL, AREA_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (!strcmp(way, "file"))
        area = mmap(NULL, AREA_BYTES, PROT_READ, MAP_PRIVATE, open(argv[2], O_RDONLY), 0);

    int orders[WORKERS][2], answers[2];
    if (area == MAP_FAILED || pipe(answers))
        return 1;
    for (int i = 0; i < WORKERS; i++) {
        if (pipe(orders[i]))
            return 1;
        if (fork() == 0) {
            for (int earlier = 0; earlier <= i; earlier++)
                close(orders[earlier][1]);
            work(way, orders[i][0], answers[1]);
            exit(0);
        }
    }
    for (char byte; read(0, &byte, 1) == 1;) {
        for (int i = 0; i < WORKERS; i++)
            if (write(orders[i][1], &byte, 1) != 1 || read(answers[0], &byte, 1) != 1)
                return 1;
        if (write(1, "ok\n", 3) != 3)
            return 1;
    }
    for (int i = 0; i < WORKERS; i++)
        close(orders[i][1]);
    while (wait(NULL) > 0)
        continue;
    return 0;
}
