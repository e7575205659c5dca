/* Holding a process's threads still. Should we die, the kernel lets them go, and a system call that
 * the stop broke off or cut short goes on.
 *
 * The kernel drops a signal that the process ignores, unless the thread that it is addressed to is
 * traced. Then it is queued, and may break off the wait of any other thread. Only a traced one's
 * call can be restarted. So all are traced before any is stopped, and all are let go of at once.
 *
 * A function that returns a cause gives CAUSE_BUSY_IN_ALLOCATOR, here called TRY_AGAIN, for
 * whatever may be different in a moment. */
#pragma once

#include "arch/calling.h"
#include "segment.h"
#include "sleeps.h"

#define TRY_AGAIN CAUSE_BUSY_IN_ALLOCATOR

struct held {
    struct stopped_thread state;
    struct sleep sleep;
    bool is_gone;   /* or not ours */
    bool is_asked;  /* to stop */
    bool is_waiter; /* in a call that a signal may break off for good */
};

struct hold {
    pid_t pid;
    pid_t live;  /* a thread under which /proc shows the process's memory */
    int memory;  /* /proc/PID/mem, which fails once the process has made an exec */
    bool afresh; /* see calling_restart_afresh */
    struct held *threads;
    size_t count, capacity;
    uint64_t since;          /* when the first of the present ones was asked to stop */
    uint64_t longest_ns;     /* of the pauses so far */
    uint32_t cut_calls;      /* that could not be finished */
    uint32_t fresh_timeouts; /* of sockets, which began again */
    char detail[160];        /* more about a failure */
};

enum cause hold_init(struct hold *hold, pid_t pid);
void hold_deinit(struct hold *hold);

/* Stops every thread, calls `work`, and lets them go. */
enum cause hold_during(struct hold *hold, enum cause (*work)(void *context), void *context);

/* These six are for the work. */

/* Undoes what a stop did to a thread's call. Returns whether that will now go on. */
bool hold_resume_call(struct hold *hold, pid_t tid, uint64_t waited_ns);

/* Once the agent is loaded: only its finisher has unwind tables. */
void hold_move_to_agents_finisher(struct hold *hold);

void hold_put_first(struct hold *hold, struct held *thread);

/* Waiters are better left still, since a signal for the first could wake them. */
void hold_release_others(struct hold *hold, bool waiters_too);

/* Stops those again, and any that they have started. */
enum cause hold_all(struct hold *hold);

/* The first thread is running, and is left to do so. */
void hold_forget_first(struct hold *hold);

/* A write needs no write permission. */
bool hold_read(const struct hold *hold, uint64_t address, void *bytes, size_t size);
bool hold_write(const struct hold *hold, uint64_t address, const void *bytes, size_t size);
