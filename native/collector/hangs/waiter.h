/* What one thread of a snapshot waits for, and who could end that wait. */
#pragma once

#include "call.h"
#include "cpu/tracked.h"

#define CALL_TEXT_BYTES 192

/* A lock on a file, held or wanted. */
struct file_lock {
    char family; /* the first letter of FLOCK, POSIX or OFDLCK */
    bool is_exclusive;
    int64_t first, last;
};

struct waiter {
    struct thread *thread;
    pid_t inner_tid;  /* as it knows itself */
    struct call call; /* its number is -1 unless the thread is blocked in one */
    char call_text[CALL_TEXT_BYTES];
    uint64_t switches;

    const char *kind; /* NULL for a wait of which there is nothing to say */
    bool is_timed;
    bool is_open;     /* something other than its owners may end it */
    const char *fate; /* of an owner that cannot let go any more, or NULL */
    pid_t *owners;    /* threads for a futex, and otherwise processes */
    size_t owner_count, owner_capacity;

    uintptr_t address; /* of a futex's lock */
    char *file;        /* of a pipe or a file lock, as its link in /proc reads */
    uint64_t device, inode;
    struct file_lock wanted;
};

extern struct waiter *waiters;
extern size_t waiter_count;

#define EACH_WAITER(it) for (struct waiter *it = waiters; it < waiters + waiter_count; it++)

void waiter_add_owner(struct waiter *waiter, pid_t owner);

/* The calls that call.h has no name for. */
enum blocking_call { WAIT4, WAITPID, WAITID, VFORK, CLONE, CLONE3, FLOCK, FCNTL, FCNTL64 };
bool waiter_is_in(const struct waiter *waiter, enum blocking_call name);

/* Reads /proc's word on what a thread is blocked in. Returns false, with a number of -1, if it is
 * in no call. */
bool read_blocked_call(const struct thread *thread, char text[CALL_TEXT_BYTES], struct call *call);

/* These lines of `status` have a number for each pid namespace, from ours inwards. */
#define NS_PID "\nNSpid:"
#define NS_GROUP "\nNSpgid:"

/* How many namespaces a thread is below ours. */
int namespace_depth(pid_t tid);

/* Its number at that depth: 0 if it has none there, and `otherwise` if the kernel does not say. */
pid_t namespace_id(pid_t tid, const char *line, int depth, pid_t otherwise);
