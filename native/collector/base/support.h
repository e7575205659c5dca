/* What every part of the collector needs: time, memory, the event loop, and a voice. */
#pragma once

#include <sys/types.h>

#include "compiler.h"
#include "files.h"

#define MILLISECOND_NS 1000000ull
#define SECOND_NS 1000000000ull
#define NEVER UINT64_MAX
#define STATUS_CANNOT_RECORD 125

/* CLOCK_MONOTONIC outside any time namespace, like every time in a recording. */
uint64_t now_ns(void);

/* What to add to such a time for the kernel's timers, modulo 2^64. */
uint64_t own_clock_offset(void);

/* What to add for a time from the Unix epoch, until the wall clock is next set. */
uint64_t wall_clock_distance(void);

uint64_t own_cpu_ns(void);

void random_bytes(void *bytes, size_t size);

/* Zeroed memory. Running out ends the collector; the program is not affected. */
void *allocate(size_t size);
char *copy_string(const char *text);
/* The text is never freed. */
char *formatted(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Makes `array` hold at least `wanted` items. New ones are zero. */
#define RESERVE(array, capacity, wanted) reserve(&(array), &(capacity), wanted, sizeof *(array))
void reserve(void *array, size_t *capacity, size_t wanted, size_t item);

/* A map from non-zero keys to ids. */
struct id_map {
    struct id_entry {
        uint64_t key;
        uint32_t id;
    } *entries;
    size_t mask;
    size_t count;
};

/* The place of the key's id, which is 0 for a new key. */
uint32_t *id_map_slot(struct id_map *map, uint64_t key);
uint32_t id_map_find(const struct id_map *map, uint64_t key);
void id_map_clear(struct id_map *map);

struct watch {
    int fd;
    void (*ready)(struct watch *watch, uint32_t events);
};

bool loop_init(void);
/* Closing the descriptor ends the watch. */
bool loop_watch(struct watch *watch);
/* For at most one watch, whose handler neither ends loop_run's wait nor counts as having run. */
bool loop_watch_quietly(struct watch *watch);
void loop_unwatch(struct watch *watch);
/* Runs the handlers of what is ready, waiting until `deadline` for the first. Returns whether any
 * ran. */
bool loop_run(uint64_t deadline);

/* One line for whoever started the collector: a word, then details. */
extern int report_fd;
void report(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Reports "error STATUS what: errno's text" and exits with STATUS. */
_Noreturn void fail(int status, const char *what);
