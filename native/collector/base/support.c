#include "support.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "time_offset.h"

#define EVENTS_PER_RUN 1024

int report_fd = STDERR_FILENO;
static int epoll_fd = -1;

static uint64_t read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND_NS + now.tv_nsec;
}

uint64_t own_clock_offset(void) {
    static bool is_known;
    static uint64_t offset;
    if (!is_known) {
        char text[96] = "";
        read_file(TIME_OFFSETS_FILE, text, sizeof text);
        offset = time_offset_parse(text);
        is_known = true;
    }
    return offset;
}

uint64_t now_ns(void) {
    return read_clock(CLOCK_MONOTONIC) - own_clock_offset();
}

uint64_t wall_clock_distance(void) {
    own_clock_offset(); /* which may read a file, and must not come between the two */
    uint64_t now = now_ns();
    return read_clock(CLOCK_REALTIME) - now;
}

uint64_t own_cpu_ns(void) {
    return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

void *allocate(size_t size) {
    void *memory = calloc(1, size + !size);
    if (!memory)
        fail(STATUS_CANNOT_RECORD, "the collector cannot allocate memory");
    return memory;
}

char *copy_string(const char *text) {
    return strcpy(allocate(strlen(text) + 1), text);
}

void reserve(void *array, size_t *capacity, size_t wanted, size_t item) {
    if (wanted <= *capacity)
        return;
    void *old;
    memcpy(&old, array, sizeof old);
    wanted = MAX(wanted, MAX(2 * *capacity, 8));
    void *larger = allocate(wanted * item);
    if (old)
        memcpy(larger, old, *capacity * item);
    free(old);
    memcpy(array, &larger, sizeof larger);
    *capacity = wanted;
}

static struct id_entry *find_entry(const struct id_map *map, uint64_t key) {
    size_t index = hash_step(0, key);
    while (map->entries[index & map->mask].key && map->entries[index & map->mask].key != key)
        index++;
    return &map->entries[index & map->mask];
}

uint32_t *id_map_slot(struct id_map *map, uint64_t key) {
    if (map->count >= map->mask / 2) {
        size_t slots = MAX(256, 2 * (map->mask + 1));
        struct id_map larger = {allocate(slots * sizeof *map->entries), slots - 1, map->count};
        for (size_t i = 0; map->entries && i <= map->mask; i++)
            if (map->entries[i].key)
                *find_entry(&larger, map->entries[i].key) = map->entries[i];
        free(map->entries);
        *map = larger;
    }
    struct id_entry *entry = find_entry(map, key);
    map->count += !entry->key;
    entry->key = key;
    return &entry->id;
}

uint32_t id_map_find(const struct id_map *map, uint64_t key) {
    return map->entries ? find_entry(map, key)->id : 0;
}

void id_map_clear(struct id_map *map) {
    if (map->count < map->mask / 16) { /* it grew for a larger task than the last */
        free(map->entries);
        *map = (struct id_map){0};
    } else if (map->count) {
        memset(map->entries, 0, (map->mask + 1) * sizeof *map->entries);
    }
    map->count = 0;
}

bool loop_init(void) {
    return (epoll_fd = epoll_create1(EPOLL_CLOEXEC)) >= 0;
}

bool loop_watch(struct watch *watch) {
    struct epoll_event event = {EPOLLIN, {.ptr = watch}};
    return epoll_ctl(epoll_fd, EPOLL_CTL_ADD, watch->fd, &event) == 0;
}

void loop_unwatch(struct watch *watch) {
    epoll_ctl(epoll_fd, EPOLL_CTL_DEL, watch->fd, NULL);
}

/* One event at a time, since a handler may free another's watch. */
static const struct watch *quiet_watch;

bool loop_watch_quietly(struct watch *watch) {
    quiet_watch = watch;
    return loop_watch(watch);
}

bool loop_run(uint64_t deadline) {
    int count = 0;
    for (int turn = 0; turn < EVENTS_PER_RUN; turn++) {
        uint64_t now = now_ns();
        uint64_t wait = deadline > now && !count ? MIN(deadline - now, 60 * SECOND_NS) : 0;
        struct epoll_event event;
        if (epoll_wait(epoll_fd, &event, 1, (wait + MILLISECOND_NS - 1) / MILLISECOND_NS) != 1)
            break;
        struct watch *watch = event.data.ptr;
        bool is_quiet = watch == quiet_watch;
        watch->ready(watch, event.events);
        count += !is_quiet;
        if (is_quiet && !wait)
            break;
    }
    return count;
}

void report(const char *format, ...) {
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(line, sizeof line - 1, format, arguments);
    va_end(arguments);
    length = MIN(MAX(length, 0), (int)sizeof line - 2);
    line[length] = '\n';
    if (write(report_fd, line, length + 1) < 0)
        return; /* nobody is listening any more, and recording goes on */
}

void fail(int status, const char *what) {
    report("error %d %s: %s", status, what, strerror(errno));
    _exit(status);
}

/* Early in a device's boot getrandom would wait, and an old kernel has none. */
void random_bytes(void *bytes, size_t size) {
    enum { NONBLOCK = 1 };
    if (syscall(SYS_getrandom, bytes, size, NONBLOCK) == (long)size)
        return;
    int fd = open("/dev/urandom", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, bytes, size) != (ssize_t)size)
        fail(STATUS_CANNOT_RECORD, "cannot get random bytes");
    close(fd);
}

char *formatted(const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        fail(STATUS_CANNOT_RECORD, "the collector cannot allocate memory");
    return text;
}
