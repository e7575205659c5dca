/* Opens the perf events: on each CPU, one that tells of forks, execs and mappings, and with --cpu,
 * one that samples. They have separate rings, so a flood of samples loses nothing of the tree. */
#pragma once

#include "base/support.h"
#include "rings.h"

extern struct sampling {
    bool by_cycles;
    bool watches_cpus;
    bool in_kernel;       /* time in the kernel is sampled too */
    uint32_t stack_bytes; /* copied with each sample */
    double ns_per_count;
} sampling;

/* What a sample has, after the fields of every record. */
#define TICK_FIELDS \
    (PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)

struct perf_readers {
    const struct ring_reader *tasks, *ticks, *exits;
};

/* These three return 0, or the errno of the refusal. */
int perf_open(const struct perf_readers *readers);
/* Follows a thread and all that it starts from now on. A launched command is sampled from its exec
 * on. */
int perf_follow(pid_t tid, bool is_main_thread);
/* Watches a cgroup's folder, or with -1, the machine. */
int perf_watch_cpus(int cgroup_fd);

void perf_look_for_new_cpus(void);

/* Threads that are followed from now on may have inherited events too, so their time is left out
 * of the total. */
void perf_close_total(void);
/* Switches off the events of all other owners, except those that the total needs. */
void perf_keep_only(const struct id_map *counted_owners);

bool perf_is_open(void);
/* Whether it failed because the kernel is before 4.1, or has no perf events. */
bool perf_is_too_old(void);
void perf_close(void);

/* Whether the kernel is still following any process. */
bool perf_alive(void);

/* The thread that the event behind a record was opened on, or 0. */
pid_t perf_event_owner(uint64_t event);

/* The CPU time of all that has been followed, or 0 if that is not known. */
uint64_t perf_total_ns(void);

/* Samples that found their ring full; 0 before Linux 6.0. */
uint64_t perf_lost_samples(void);
