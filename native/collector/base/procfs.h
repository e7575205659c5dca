/* What /proc says of a process or thread. */
#pragma once

#include <dirent.h>

#include "support.h"

#define NAME_BYTES 16

/* Where a process's code is, while an exec is loading it, and to those who may not know. */
enum { LAYOUT_UNKNOWN, LAYOUT_HIDDEN };

struct proc_stat {
    char name[NAME_BYTES];
    char state;
    pid_t parent;
    bool is_exiting;
    bool is_kernels;     /* it runs no program */
    bool has_execed;     /* since its fork */
    bool exits_silently; /* its parent gets no signal */
    long threads;
    unsigned cpu; /* that it last ran on */
    uint64_t cpu_ns, system_ns;
    uint64_t started; /* on our clock, to 10 ms */
    uint64_t extent;  /* of its address space */
    uint64_t resident;
    uint64_t layout; /* a hash of where its code and stack are */
};

/* With a `tid` of 0, for the process as a whole. Returns false if there is none. */
bool procfs_stat(pid_t pid, pid_t tid, struct proc_stat *stat);

/* A main thread that has exited is a zombie while the others run on. */
static inline bool procfs_has_ended(const struct proc_stat *stat) {
    return stat->is_exiting && stat->threads <= 1;
}

/* The last number on a line of `status`. */
long procfs_status_number(pid_t pid, const char *field, long otherwise);

/* Sets of signals, as of one thread. */
struct proc_signals {
    uint64_t pending, blocked, ignored, caught;
};

struct proc_signals procfs_signals(pid_t tid);

/* Of this very thread. Some kernels do not say, and then it has none. */
bool procfs_has_children(pid_t pid, pid_t tid);

/* Whether it is a vfork child. Where the kernel will not say, whether it may be one. */
bool procfs_shares_memory(pid_t pid, const struct proc_stat *stat);

bool procfs_runs_other_abi(pid_t tid);

/* The threads of `pid`, or with 0, all processes. */
DIR *procfs_list(pid_t pid);
/* Returns 0 at the end, and closes the list. */
pid_t procfs_next(DIR *list);
