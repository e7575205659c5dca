#include "resident.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/maps.h"
#include "base/procfs.h"
#include "output/trace.h"

/* The agent's segment is shared memory too, and must not make every process worth a list. */
#define LEAST_LISTED_BYTES (1u << 20)
#define MOST_LISTED 32
#define MANY_MAPPINGS 1000
#define REST_PER_COST 200
#define SHARED_NAME_BYTES 96

struct statm {
    unsigned long extent, resident, backed; /* in pages; `backed` by files or shared memory */
};

static bool read_statm(pid_t tid, struct statm *statm) {
    char text[128];
    return read_proc(tid, "statm", text, sizeof text) > 0 &&
           sscanf(text, "%lu %lu %lu", &statm->extent, &statm->resident, &statm->backed) == 3 &&
           statm->resident;
}

/* Returns a thread that still has the process's memory, or 0. The main one may have left. */
static pid_t find_statm(pid_t pid, struct statm *statm) {
    if (read_statm(pid, statm))
        return pid;
    pid_t found = 0;
    DIR *threads = procfs_list(pid);
    for (pid_t tid; (tid = procfs_next(threads));)
        if (!found && tid != pid && read_statm(tid, statm))
            found = tid;
    return found;
}

bool resident_read(struct resident *resident, const struct log *log) {
    struct statm statm;
    pid_t tid = find_statm(log->pid, &statm);
    if (!tid)
        return false;
    struct resident next = *resident;
    uint64_t backed = (uint64_t)MIN(statm.backed, statm.resident) * getpagesize();
    /* `status` costs several times as much, and a heap that grows changes nothing in it. */
    if (statm.backed != resident->backed_pages) {
        long kib = procfs_status_number(tid, "RssShmem", -1);
        next.shared_bytes = kib < 0 ? 0 : MIN((uint64_t)kib << 10, backed);
        next.file_bytes = kib < 0 ? 0 : backed - next.shared_bytes;
    }
    if (LOAD(log->segment->leaving))
        return false;
    next.bytes = (uint64_t)statm.resident * getpagesize();
    next.extent = statm.extent;
    next.backed_pages = statm.backed;
    *resident = next;
    return true;
}

static bool is_shared_memory(const char *path) {
    static const char *const prefixes[] = {"/dev/zero", "/SYSV",          "/dev/shm/",  "/run/shm/",
                                           "/memfd:",   "/anon_hugepage", "[anon_shmem"};
    static const char *const ours[] = {"/memfd:" SEGMENT_NAME " ", "/memfd:/tmp/forktail-",
                                       "/dev/shm/forktail-segment-"};
    for (size_t i = 0; i < COUNT_OF(ours); i++)
        if (!strncmp(path, ours[i], strlen(ours[i])))
            return false;
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (!strncmp(path, prefixes[i], strlen(prefixes[i])))
            return true;
    return false;
}

struct shared_list {
    uint32_t count, lines;
    uint64_t bytes[MOST_LISTED];
    char names[MOST_LISTED][SHARED_NAME_BYTES];
};

/* The last place has no name, and takes all that there is no room for. */
static void add_shared(struct shared_list *list, const char *path, uint64_t bytes) {
    uint32_t at = 0;
    while (at < MIN(list->count, MOST_LISTED - 1) &&
           strncmp(list->names[at], path, SHARED_NAME_BYTES - 1))
        at++;
    if (at == list->count && list->count++ < MOST_LISTED - 1)
        snprintf(list->names[at], SHARED_NAME_BYTES, "%.*s", SHARED_NAME_BYTES - 1, path);
    list->bytes[at] += bytes;
}

static void read_shared(pid_t tid, struct shared_list *list) {
    struct maps maps = maps_open(tid);
    for (struct map_line line; maps_next(&maps, &line); list->lines++)
        if (line.access[3] == 's' && is_shared_memory(line.path))
            add_shared(list, line.path, line.end - line.start);
    maps_close(&maps);
}

void resident_write_shared(struct resident *resident, const struct log *log, uint64_t at) {
    bool is_worth_it = resident->shared_bytes >= LEAST_LISTED_BYTES || resident->list;
    if (!is_worth_it || resident->extent == resident->extent_at_list || at < resident->rests_until)
        return;
    struct statm statm;
    struct shared_list list = {0};
    pid_t tid = find_statm(log->pid, &statm);
    uint64_t began = now_ns();
    if (tid)
        read_shared(tid, &list);
    /* A long list of mappings holds up the collector, and the program's own mmap. */
    uint64_t cost = now_ns() - began;
    resident->rests_until = list.lines > MANY_MAPPINGS ? at + REST_PER_COST * cost : 0;
    /* The list of a process that is on its way out is cut, or is that of its next program. */
    if (!tid || !read_statm(tid, &statm) || LOAD(log->segment->leaving))
        return;
    resident->extent_at_list = resident->extent;
    uint64_t hash = list.count ? hash_bytes(1, list.bytes, sizeof list.bytes) ^
                                     hash_bytes(2, list.names, sizeof list.names)
                               : 0;
    if (hash == resident->list)
        return;
    resident->list = hash;
    event_begin(EVENT_shared_memory);
    PUT(uint64_t, at);
    PUT(uint32_t, log->image);
    PUT(uint32_t, list.count);
    put_bytes(list.bytes, list.count * sizeof *list.bytes);
    for (uint32_t i = 0; i < list.count; i++)
        put_string(list.names[i]);
    event_send(STREAM_HEAP);
}
