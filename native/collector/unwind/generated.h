/* Code that a process generates. A JIT lists its names in a jitdump file or in /tmp/perf-PID.map,
 * often only as it exits, so one of them is saved when the program has ended. A map has no times,
 * so its growth is written down, for the sake of addresses that are used again. */
#pragma once

#include <time.h>

#include "spaces.h"

struct generated_code {
    uint32_t binary; /* 0 until it has begun */
    int folder;      /* its /tmp */
    int dump;
    bool has_dump, is_watched;
    pid_t ns_pid;
    uid_t user;
    time_t since;
    uint64_t looked_at, size; /* of the map */
};

/* Who the process is, as far as that is known without /proc. */
struct generator {
    pid_t pid, live_id, ns_pid;
    uint64_t born;
};

void generated_begin(struct generated_code *code, struct generator who);

/* Call now and then, once it has begun. */
void generated_watch(struct generated_code *code);

/* Takes over `fd`, which may be -1. */
void generated_take_dump(struct generated_code *code, int fd);
void generated_find_dump(struct generated_code *code, const struct space *space);
/* The same from /proc. */
void generated_open_dump(struct generated_code *code, pid_t pid, pid_t ns_pid);

/* For the end of a chunk, while the process runs on. */
void generated_save(struct generated_code *code);

void generated_finish(struct generated_code *code);
