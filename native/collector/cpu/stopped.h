/* One sample of a thread that ptrace has stopped. */
#pragma once

#include "call.h"
#include "claims.h"
#include "tracked.h"

#define STOPPED_STACK_BYTES (64u << 10)

struct stopped_sample {
    struct snapshot snapshot;
    bool has_registers, can_walk;
    bool is_in_call;
    struct call call;
    bool has_lost_privilege; /* by an exec while it was traced */
    uint32_t cut_calls;      /* that could not be finished */
    struct claims claims;    /* of those that wait for its locks */
    uint8_t copy[STOPPED_STACK_BYTES];

    bool has_python;
    struct python python;
    uintptr_t python_state;
    struct reading reading;
    uint64_t rest_ns; /* that the reading has earned the thread */
};

/* Notes what stopped_take must know of the thread, which may be NULL. */
void stopped_prepare(struct stopped_sample *sample, struct thread *thread);
void stopped_deinit(struct stopped_sample *sample);

/* Copies what a walk needs, and undoes what the stop did to the thread's call. `stop` is as in
 * si_status. Any of the collector's threads may call it. */
void stopped_take(struct stopped_sample *sample, pid_t tid, int stop);

/* Returns false if the thread has been killed since, and is still ours to reap. */
bool stopped_release(pid_t tid, int stop);

/* Once it is released. The sample stands for up to `weight` of the time that the thread is owed. */
void stopped_record(const struct stopped_sample *sample, struct thread *thread, uint64_t weight);

/* `error` is ptrace's errno, or 0. Refusals become a gap once they last. */
void stopped_note_seizure(struct thread *thread, int error);
void stopped_note_refusal(struct thread *thread, int error);
