/* Where blocked threads wait. Nothing is stopped: /proc gives a blocked thread's system call, stack
 * pointer and pc, and its stack holds still to be read. */
#pragma once

#include "call.h"
#include "claims.h"
#include "tracked.h"

struct blocked {
    uint64_t since;
    enum ending ending;
    size_t count;
    uint32_t lock; /* that it waits for, or 0 */
    struct call call;
    uint64_t began; /* `since` moves on as it is written */
    uint32_t frames[];
};

enum thread_state { THREAD_RUNNING, THREAD_BLOCKED, THREAD_UNREADABLE };

/* Looks at a thread, and if it is blocked, begins a wait that dates from `since`. */
enum thread_state wait_begin(struct thread *thread, uint64_t since);

/* Looks at a lock's owner, and if it is blocked and the claim stands, charges its stack. */
enum thread_state wait_charge_holder(struct thread *holder, const struct claim *claim, uint64_t at);

/* Good until the next call of any function here. */
const struct stack *wait_stack(const struct blocked *wait);

/* A thread that wants the GIL wakes every 5 ms, and on a busy machine is then found waiting for a
 * CPU at the end of that call. If this is such a call, it adds the frame that names the wait. */
void wait_name_if_woken(struct thread *thread, const struct call *call, struct stack *into);

/* Writes the part of its wait that lies before `at`, if that has become long. */
void wait_continue(struct thread *thread, uint64_t at);

/* Writes the rest of its wait, if it has one. */
void wait_end(struct thread *thread, uint64_t at);
