/* The waits that are for a lock, and which lock each is for. */
#pragma once

#include "futexes.h"
#include "tracked.h"

/* The block of the heap that an address is in. `site` is 0 if there is none. */
struct heap_place {
    uint32_t image, site;
    uint64_t offset;
};

/* NULL until there is an agent. The process's memory is read through `tid`. */
extern void (*locks_find_in_heap)(pid_t pid, pid_t tid, uint64_t address, struct heap_place *place);

struct sighted_lock {
    struct futex_wait wait;
    struct heap_place place;
};

/* Call as soon as the thread is seen in the call, since the lock's words soon change. */
void lock_sight(struct sighted_lock *lock, const struct call *call);

/* Call once the thread's stack has been read. */
void lock_place(struct sighted_lock *lock, const struct thread *thread, const struct call *call,
                const struct stack *stack);

/* The lock's id in the recording, or 0 if it is no lock. `has_lasted` says that the thread was
 * still waiting after lock_place, and so that the lock's memory cannot have been reused by then. */
uint32_t lock_id(const struct sighted_lock *lock, const struct thread *thread, bool has_lasted);
