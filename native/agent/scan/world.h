/* Stopping the other threads, from a short-lived process that shares our memory: a thread cannot
 * trace its siblings, and a signal would need a handler and could be blocked. One caller at a time,
 * with signals blocked. */
#pragma once

#include "arch.h"
#include "elf/object.h"
#include "segment.h"

struct stopped_thread {
    struct user_regs_struct registers;
    uint64_t vectors[66]; /* a copy loop may hold the only pointer in one */
    uintptr_t thread_pointer;
    uintptr_t lowest_live; /* where its live stack begins, or 0; the scan fills it in */
    int tid;
    int signal; /* one that was about to be delivered */
    bool stopped;
};

struct world {
    struct range memory; /* the helper's stack and `threads` */
    struct stopped_thread *threads;
    size_t count;
    size_t capacity;
    int tasks; /* /proc/self/task */
    int caller;
    int helper;
    int error;
    uint32_t phase;
    bool made_traceable;
    bool made_dumpable;
};

/* `world` starts zeroed. Whatever the result, call world_resume. */
enum cause world_stop(struct world *world, long thread_count);
void world_resume(struct world *world);
