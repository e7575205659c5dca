#include "contention.h"

#include "base/procfs.h"
#include "claims.h"
#include "futexes.h"
#include "samples.h"
#include "self_tracers.h"
#include "stops.h"
#include "waits.h"

/* Of one process in one round. The rest have an unknown holder. */
#define MOST_LOCKS 64

/* A lock knows its owner by the tid in that thread's own namespace. So one in shared memory may fit
 * threads of several namespaces, and then none is its holder for certain. */
static struct thread *find_owner(struct process *waiting, const struct futex_wait *lock) {
    struct thread *found = NULL;
    for (struct process *process = lock->is_shared ? processes : waiting; process;
         process = lock->is_shared ? process->next : NULL) {
        for (struct thread *thread = process->threads; thread; thread = thread->next) {
            if (!thread->own_tid)
                thread->own_tid = procfs_status_number(thread->tid, "NSpid", thread->tid);
            if (thread->exited_at || thread->own_tid != lock->owner)
                continue;
            if (found)
                return NULL;
            found = thread;
        }
    }
    return found;
}

/* If a debugger has it, its escort would trace all the others for nothing. */
static bool may_stop(const struct thread *holder) {
    const struct process *process = holder->process;
    struct proc_stat stat;
    return procfs_stat(process->pid, holder->tid, &stat) && !stat.is_exiting &&
           !procfs_status_number(holder->tid, "TracerPid", 0);
}

/* Returns whether the holder is to be stopped. */
static bool charge_holder(struct process *process, struct claim *claim, uint64_t now) {
    struct futex_wait lock;
    struct thread *holder =
        futex_examine(&claim->wait, &lock) && lock.owner ? find_owner(process, &lock) : NULL;
    if (!holder)
        return false;
    claim->owner = lock.owner;
    claim->holder = holder->tid;
    if ((!holder->is_seized && wait_charge_holder(holder, claim, now) != THREAD_RUNNING) ||
        process_traces_itself(holder->process))
        return false;
    if (!holder->due && !holder->is_seized && !holder->process->has_escort &&
        now >= holder->next_stop && may_stop(holder)) {
        holder->claimed_at = now_ns();
        stop_mark(holder);
    }
    claim_defer(claim);
    bool is_due = holder->due;
    if (holder->process != process)
        stops_request(holder->process);
    return is_due;
}

bool contention_charge(struct process *process, uint64_t before, uint64_t now) {
    static struct claim claims[MOST_LOCKS + 1];
    uint64_t weight = now - MIN(MAX(before, process->born), now);
    size_t count = 0;
    for (struct thread *thread = process->threads; thread; thread = thread->next) {
        const struct blocked *wait = thread->wait;
        if (!wait || !wait->lock)
            continue;
        samples_add_for_lock(VIEW_WAITERS, thread, wait->lock, now, weight, wait_stack(wait));
        size_t i = 0;
        while (i < count && claims[i].lock != wait->lock)
            i++;
        if (i == count)
            claims[i] = (struct claim){.lock = wait->lock};
        count += i == count && count < MOST_LOCKS;
        claims[i].weight += weight;
        claims[i].wait = wait->call; /* the one that was seen last is the likeliest to wait on */
    }
    bool is_any_due = false;
    while (count)
        is_any_due |= charge_holder(process, &claims[--count], now);
    return is_any_due;
}
