/* What the user has asked for, in the words of `forktail record`. */
#pragma once

#include "words.h"

#define NOT_GIVEN (-1.0)

extern struct request {
    char **command;
    struct words pids, globs, stack_globs, filters, only, skip;
    const char *cgroup, *output, *level, *to, *to_fds, *token_file, *resume, *keep;
    double heap_sample, frequency, sample_buffer, trace_buffer, flight_recorder,
        spool; /* or NOT_GIVEN */
    double duration, wait_timeout, relay_timeout, rotate;
    bool all, heap, memcheck, holders, cpu, off_cpu, no_follow_fork, no_follow_exec, no_wait,
        background, quiet;
    bool snapshot, print_plan;
} request;

/* Checks each value by itself. It exits on a bad one, and after --help or --version. */
void request_parse(char **argv);
