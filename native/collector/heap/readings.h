/* When one image's memory is read and written: on a schedule that thins out with its age, and at
 * once after a large move. */
#pragma once

#include <time.h>

#include "moves.h"
#include "resident.h"
#include "totals.h"

struct readings {
    struct written_totals written;
    struct moves moves;
    uint64_t start, sampled_at, next_sample, next_totals, next_check, next_site_check;
    uint64_t rss, rss_at;
    struct resident resident; /* as last read; `rss` may be the agent's later word */
    uint64_t title;           /* a hash of argv[0], which servers overwrite to say what they are */
    int title_changes;
    /* A process's CPU clock is far cheaper to read than /proc, and tells that it has been idle. */
    clockid_t clock;
    uint64_t ran_ns, ran_ns_at_rss, ran_ns_at_title, ran_ns_at_sites;
    bool is_idle; /* between the last two readings of that clock */
};

void readings_init(struct readings *readings, pid_t pid, const char *title);
void readings_deinit(struct readings *readings);

/* A number that changes whenever the process has run, and once it is gone. */
uint64_t readings_activity(const struct readings *readings);

/* Writes what is due. Returns whether that was a large move, which should not wait for a flush. */
bool readings_poll(struct readings *readings, struct log *log, uint64_t now);

/* The latest moment for the next poll. */
static inline uint64_t readings_deadline(const struct readings *readings) {
    return MIN(readings->next_check, readings->next_totals);
}

/* Writes the memory and the levels as they are now. */
void readings_refresh(struct readings *readings, struct log *log);

void readings_write_totals(struct readings *readings, struct log *log);
void readings_write_sample(struct readings *readings, const struct log *log, uint64_t at);

void readings_end_chunk(struct readings *readings, struct log *log);
void readings_begin_chunk(struct readings *readings, struct log *log);
