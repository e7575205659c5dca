/* Stopping the other threads, from a short-lived process that shares our memory: a thread cannot
 * trace its siblings, and a signal would need a handler and could be blocked. One caller at a time,
 * with signals blocked. */
#pragma once

#include "arch.h"
#include "door.h"
#include "elf/object.h"
#include "segment.h"

struct world {
    struct range memory; /* the helper's stack and `threads` */
    struct stopped_thread *threads;
    size_t count;
    size_t capacity;
    uintptr_t *words; /* of registers that `threads` has no room for */
    size_t word_count;
    int tasks; /* /proc/self/task */
    int highest_tid;
    size_t next_listed;
    int caller;
    int helper;
    int error;
    uint32_t phase;
    uint32_t progress;  /* rises with each step that the helper makes */
    uint32_t cut_calls; /* that could not be finished */
    bool made_traceable;
    bool made_dumpable;
};

/* `world` starts zeroed. Whatever the result, call world_resume. */
enum cause world_stop(struct world *world, long thread_count);
void world_resume(struct world *world);

#define TASK_PATH_BYTES 64

/* The path of one of a thread's files in /proc, as the helper must name it. */
const char *world_task_file(char path[TASK_PATH_BYTES], int tid, const char *name);

/* After unshare, a helper could not see our threads. It might also be the first process of the new
 * pid namespace, which would end with it. */
bool world_children_go_elsewhere(void);
