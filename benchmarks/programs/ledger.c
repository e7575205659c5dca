/* ledger BLOCKS SHAPE THREADS: a service with a large live heap. It answers each line of its input
 * with the longest time for which it has been held up since the last. "fill" has it allocate, and
 * "walk" time a visit to each block. Its blocks are in a hash table's chains, or in one shuffled
 * list, or lost. With "leaky", one chain in 100,000 is lost. */
#define _GNU_SOURCE
#include <poll.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

struct entry {
    struct entry *next;
    uint64_t key, value[2];
};

static struct entry **volatile buckets, *volatile head;

static double now_ms(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

static void fill(size_t count, const char *shape) {
    size_t bucket_count = count / 2 + 1;
    struct entry **table = calloc(bucket_count, sizeof *table);
    uint64_t key = 1;
    for (size_t i = 0; i < count; i++) {
        key = key * 6364136223846793005u + 1442695040888963407u;
        struct entry *entry = malloc(sizeof *entry), **bucket = &table[(key >> 32) % bucket_count];
        *entry = (struct entry){*bucket, key, {i, i}};
        *bucket = entry;
    }
    for (size_t i = 0; !strcmp(shape, "list") && i < bucket_count; i++) {
        for (struct entry *entry; (entry = table[i]); head = entry) {
            table[i] = entry->next;
            entry->next = head;
        }
    }
    for (size_t i = 0; !strcmp(shape, "leaky") && i < bucket_count; i += 100000)
        table[i] = NULL;
    buckets = table;
    if (!strcmp(shape, "lost"))
        explicit_bzero(table, bucket_count * sizeof *table);
}

static double walk_ms(size_t count) {
    double began = now_ms();
    for (size_t i = 0; i <= count / 2; i++)
        for (volatile struct entry *entry = i ? buckets[i] : head; entry;)
            entry = entry->next;
    return now_ms() - began;
}

static void *idle(void *unused) {
    for (;;)
        pause();
    return unused;
}

int main(int argc, char **argv) {
    pthread_t thread;
    for (int i = 1; argc == 4 && i < atoi(argv[3]); i++)
        pthread_create(&thread, NULL, idle, NULL);
    char line[16];
    puts("0");
    while (!fflush(stdout)) {
        double longest = 0, last = now_ms();
        for (int ready = 0; !ready;) {
            ready = ppoll(&(struct pollfd){0, POLLIN, 0}, 1, &(struct timespec){0, 100000}, NULL);
            double now = now_ms();
            longest = now - last > longest ? now - last : longest;
            last = now;
        }
        if (read(0, line, sizeof line) <= 0)
            _exit(0);
        if (*line == 'f')
            fill(atol(argv[1]), argv[2]);
        printf("%f\n", *line == 'w' ? walk_ms(atol(argv[1])) : longest);
    }
}
