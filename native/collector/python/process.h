/* A sampled process that has a Python interpreter, and the frames of its threads. */
#pragma once

#include "python.h"
#include "reading.h"
#include "unwind/walk.h"

struct python_process;

/* Begin with zeros. */
struct python_presence {
    struct python_process *process; /* NULL if it has no interpreter */
    uint64_t edition;               /* of the space in which that was looked for */
};

struct python_thread {
    uintptr_t state; /* 0 until its frames have been found on this thread's stack */
    struct plan *plan;
    struct call_path *latest;
    uint64_t read_at, next_read;
    uint64_t era; /* of the process's paths, which `latest` is among */
};

/* Costs one comparison, unless the space has changed. */
struct python_process *python_process_of(struct python_presence *presence,
                                         const struct space *space, pid_t pid);
void python_presence_deinit(struct python_presence *presence);
void python_thread_deinit(struct python_thread *thread);

/* NULL unless its frames can be read. It lasts as long as the process. */
const struct python *python_process_layout(struct python_process *process, pid_t tid);

/* Whether it has run Python code, and its frames can be read. */
bool python_process_is_read(const struct python_process *process);

/* Adds the Python frames to a stack that has just been walked, and left `trail`. */
void python_process_weave(struct python_process *process, struct python_thread *thread,
                          const struct snapshot *snapshot, const struct trail *trail,
                          struct stack *stack);
