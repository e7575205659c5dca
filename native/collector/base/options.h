/* What is to be recorded. session/arguments.h fills it in. */
#pragma once

#include "support.h"

enum target { LAUNCH, PIDS, CGROUP, MACHINE };

extern struct options {
    const char *output;  /* an empty folder */
    const char *preload; /* the agent, as LD_PRELOAD is to name it; NULL if it is not needed */
    enum target target;
    char **command;
    pid_t *pids; /* ends with 0; for a cgroup, its present members */
    const char *cgroup;
    bool heap;
    uint32_t sample_bytes; /* 0 to record every block */
    bool memcheck;
    bool holders;
    bool cpu;
    bool tracks; /* processes and threads are kept track of: to sample them, or to attach */
    bool off_cpu;
    bool snapshot; /* one look at each thread, and no more */
    uint32_t frequency;
    bool frequency_is_given;
    size_t sample_ring_bytes; /* for each CPU: a power of two, or 0 for the default */
    char **rules;             /* for tracepoints, each after its sign; ends with NULL */
    char **probes;            /* see tracing/probes.h */
    bool rules_by_default;
    bool use_ticks;
    uint64_t buffer_bytes;
    uint64_t flight_bytes; /* 0 without the flight recorder */
    char **only;           /* each list ends with NULL */
    char **skip;
    bool select_in_agent; /* false if only the finished tree can tell what the selectors match */
    bool follow_fork;
    bool follow_exec;
    bool background;
    bool use_perf;
    bool read_elsewhere; /* the reader will not have this machine's files */
    pid_t stand_in;      /* a process that is to stop and continue whenever the command does */
    uint64_t duration_ns;
    uint64_t wait_ns;
} options;
