/* Reading /proc. Each reader opens one descriptor and closes it again.
 * Safe in a signal handler, after fork and under threads. */
#pragma once

#include "compiler.h"

/* Lines longer than the buffer are cut. */
struct lines {
    int fd;
    char *buffer;
    size_t capacity;
    size_t begin;
    size_t end;
    bool skipping;
    int error; /* -errno if the file could not be read to its end */
};

bool lines_open(struct lines *lines, const char *path, char *buffer, size_t capacity);
const char *lines_next(struct lines *lines);
void lines_close(struct lines *lines);

struct proc_status {
    long threads;
    long descriptor_room;
    long seccomp_filters;
    uint64_t rss, peak_rss;
    uint64_t pending, blocked, ignored, caught; /* signals */
    bool counts_filters; /* before Linux 5.9, any number of them is given as 1 */
    bool swapped;
    bool dead;
    bool traced;
    bool kernel_worker; /* of io_uring: it runs none of the program's code */
};

/* Returns 0 or -errno. */
int proc_read_status(const char *path, struct proc_status *status);

/* Visits the numbered entries of a folder, which is open as `folder` meanwhile. Returns 0 or
 * -errno. */
int proc_each_entry(const char *path, void (*visit)(int folder, const char *name, void *context),
                    void *context);
void proc_each_thread(void (*visit)(int tid));

/* Whether this process has made an exec since its fork. False if there is no telling. */
bool proc_has_execed(void);

struct proc_mapping {
    uintptr_t begin;
    uintptr_t end;
    bool readable;
    bool writable;
    bool executable;
    bool shared;
    uint64_t inode;
    const char *name;
};

bool proc_next_mapping(struct lines *maps, struct proc_mapping *mapping);
