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
    uint32_t hurried_samples; /* so many of its next had better be read at once */
    uint64_t era;             /* of the process's paths, which `latest` is among */
};

/* Costs one comparison, unless the space has changed. */
struct python_process *python_process_of(struct python_presence *presence,
                                         const struct space *space, pid_t pid);
void python_presence_deinit(struct python_presence *presence);
void python_thread_deinit(struct python_thread *thread);

/* NULL unless its frames can be read. It lasts as long as the process. */
const struct python *python_process_layout(struct python_process *process, pid_t tid);

/* Adds the Python frames to a stack that has just been walked, and left `trail`. Returns false, and
 * adds none, if some are not known yet and the snapshot may wait. */
bool python_process_weave(struct python_process *process, struct python_thread *thread,
                          const struct snapshot *snapshot, const struct trail *trail,
                          struct stack *stack);
