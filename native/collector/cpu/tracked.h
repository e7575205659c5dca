/* The processes and threads that are being sampled. What has exited stays for a moment, since
 * records about it may still come. */
#pragma once

#include "base/procfs.h"
#include "python/process.h"
#include "unwind/generated.h"
#include "unwind/walk.h"

enum view { VIEW_CPU, VIEW_OFF_CPU, VIEW_WAITERS, VIEW_HOLDERS, VIEWS };

struct cpu_clocks {
    uint64_t total;
    uint64_t user, system; /* counted in timer ticks, so good only as a ratio */
};

struct account {
    struct cpu_clocks before; /* recording began */
    struct cpu_clocks latest;
    uint64_t of_exited_threads;
    uint64_t written, next_poll;
};

struct process {
    pid_t pid;
    struct process *next, **link;
    struct thread *threads;
    size_t live_threads;
    uint64_t born, since, exited_at; /* `since` is when it began to run its present program */
    struct space space;
    struct account account;
    int pidfd;
    char told_name[NAME_BYTES]; /* its main thread may have been given a newer one */
    bool lacks_arguments;
    bool is_newly_followed;

    bool is_polled;          /* the kernel does not tell us what it does */
    uint64_t layout, extent; /* when last polled: one changes at an exec, one at a new mapping */
    bool has_execed;         /* since its fork */
    uint64_t mapped_at, next_remap;
    uint32_t offers_seen;
    uint64_t visited; /* its CPU time at the last round */
    bool refused;     /* a gap says that we may not look at it */
    bool traces_itself;
    bool has_escort, takes_ignored_signals; /* see escorts.h */

    struct entering {   /* of the agent, for an attach */
        uint64_t since; /* the process's, when this was begun */
        uint64_t next_try, deadline, pause_ns;
        uint32_t knocks, heap_cause;
        uint32_t cause;   /* of the last try's failure */
        char detail[160]; /* and more about it */
        bool is_settled;
    } entering;

    struct generated_code generated;
    struct python_presence python;
};

/* Without a limit, a chain of threads could pile up inherited events without end. */
#define MOST_EVENT_SETS 4

struct thread {
    pid_t tid;
    struct process *process;
    struct thread *next;
    char name[NAME_BYTES];
    uint64_t exited_at;
    pid_t own_tid; /* in its own pid namespace; 0 until that is needed */

    /* A thread that is born during an attach may have both its own events and inherited ones. Only
     * those that were opened on `owner` count, and before `followed_since`, on `earlier_owner`. */
    pid_t owner, earlier_owner;
    uint64_t followed_since; /* 0 if some of its events may be missing */
    uint8_t event_sets;      /* its own and inherited ones, at most */
    bool is_unproven;        /* it may lack its owner's events, and has too many to be given more */
    uint64_t forking_until;  /* a fork that was under way then gives its child no events */

    struct {
        uint32_t batch;
        uint16_t row;
    } listed[VIEWS];

    uint64_t run_ns, switches, owed_ns;               /* as last polled */
    uint64_t system_ns, system_owed_ns;               /* the same of its time in the kernel */
    enum { NOT_DUE, DUE_ALONE, DUE_WITH_ESCORT } due; /* for a stop */
    uint64_t next_stop;  /* an escort's reading of Python frames is no part of a round's cost */
    uint64_t claimed_at; /* when it was last asked to stop as a lock's holder */
    bool is_seized;
    bool is_escorted; /* its process's latest escort was to stop it */
    bool is_spared;   /* it has made a call that a stop cut short for good */
    uint32_t refusals;
    struct blocked *wait;
    struct python_thread python;
};

extern struct process *processes;

/* Set when a thread is born that may have no events. */
extern bool births_in_doubt;

struct process *process_find(pid_t pid);
struct thread *thread_find(pid_t tid);

/* Each replaces whatever had that number. */
struct process *process_add(pid_t pid, uint64_t at);
struct thread *thread_add(struct process *process, pid_t tid, const char *name);

void thread_forked(struct thread *parent, pid_t pid, pid_t tid, uint64_t at);
void thread_rename(struct thread *thread, const char *name);
void process_execed(struct process *process, struct thread *leader, uint64_t at);

/* Returns whether that ended its process. Only /proc can say so of one that is polled. */
bool thread_exited(struct thread *thread, uint64_t at);

bool thread_has_other_owner(pid_t tid, pid_t owner, uint64_t at);

/* Frees the threads that exited before `before`. */
void process_sweep(struct process *process, uint64_t before);

/* Writes what is still to be said of it, and frees it. */
void process_remove(struct process *process);

/* How to read its process's Python frames, or NULL. */
const struct python *thread_python(struct thread *thread);

/* Returns false if the snapshot may wait, and had better. */
bool thread_walk(struct thread *thread, const struct snapshot *snapshot, struct stack *stack);

/* A file of its folder in /proc, as by read_proc. */
ssize_t thread_read_proc(const struct thread *thread, const char *name, char *text, size_t size);

/* The number under which /proc shows a process's memory, even if its main thread has left. */
pid_t process_live_id(const struct process *process);
