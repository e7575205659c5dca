/* Holding a process's threads still. Should we die, the kernel lets them go, and a system call that
 * the stop broke off goes on.
 *
 * A function that returns a cause gives CAUSE_BUSY_IN_ALLOCATOR, here called TRY_AGAIN, for
 * whatever may be different in a moment. */
#pragma once

#include "arch/calling.h"
#include "segment.h"

#define TRY_AGAIN CAUSE_BUSY_IN_ALLOCATOR

struct held {
    struct stopped_thread state;
    struct call_note note;
    bool is_gone;
    bool by_job_control; /* it was stopped already */
};

struct hold {
    pid_t pid;
    pid_t live;  /* a thread under which /proc shows the process's memory */
    int memory;  /* /proc/PID/mem, which fails once the process has made an exec */
    bool afresh; /* see calling_resume */
    struct held *threads;
    size_t count, capacity;
    uint64_t since;      /* when the first of the present ones was asked to stop */
    uint64_t longest_ns; /* of the pauses so far */
    char detail[160];    /* more about a failure */
};

enum cause hold_init(struct hold *hold, pid_t pid);
void hold_deinit(struct hold *hold);

enum cause hold_one(struct hold *hold, pid_t tid);
enum cause hold_all(struct hold *hold);

/* Lets go of all threads, or of all but the first. */
void hold_release(struct hold *hold);
void hold_release_others(struct hold *hold);

/* The first thread is running, and will be let go of whenever it stops. */
void hold_forget_first(struct hold *hold);

/* A write needs no write permission. */
bool hold_read(const struct hold *hold, uint64_t address, void *bytes, size_t size);
bool hold_write(const struct hold *hold, uint64_t address, const void *bytes, size_t size);
