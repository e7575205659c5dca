/* A process's seccomp filters, read from the kernel, so that nothing is tried that one would
 * punish. Threads may have different ones; all are taken to bind every thread. */
#pragma once

#include "hold.h"

struct filters {
    long count; /* the most that a thread has */
    bool is_strict;
    bool are_known;  /* they have been read, or they are those that we run under ourselves */
    uint64_t *words; /* as in a payload of the door */
    size_t word_count, capacity;
};

/* Looks before any thread is stopped, and tells `hold` how to resume their calls. */
void filters_init(struct filters *filters, struct hold *hold);
void filters_deinit(struct filters *filters);

/* Reads those of the held threads, if this user may. */
void filters_read(struct filters *filters, struct hold *hold);

/* Returns why the agent cannot be loaded, if so, and names the call in `hold`. */
enum cause filters_judge_loading(const struct filters *filters, struct hold *hold, bool by_memfd);
