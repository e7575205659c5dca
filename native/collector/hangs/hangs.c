#include "hangs.h"

#include <stdlib.h>
#include <string.h>

#include "base/options.h"
#include "cpu/futexes.h"
#include "cpu/rounds.h"
#include "cpu/waits.h"
#include "output/binaries.h"
#include "output/trace.h"
#include "owners.h"
#include "python/gil.h"

#define LONG_WAIT_NS SECOND_NS
#define BUSY_PART 200

static uint64_t count_switches(pid_t tid) {
    return (uint64_t)procfs_status_number(tid, "voluntary_ctxt_switches", 0) +
           procfs_status_number(tid, "nonvoluntary_ctxt_switches", 0);
}

static void take_first_look(void) {
    static size_t capacity;
    EACH_WAITER(it) {
        free(it->owners);
        free(it->file);
    }
    waiter_count = 0;
    for (struct process *process = processes; process; process = process->next) {
        int depth = namespace_depth(process->pid);
        for (struct thread *thread = process->threads; thread; thread = thread->next) {
            pid_t tid = thread->tid;
            if (thread->exited_at)
                continue;
            RESERVE(waiters, capacity, waiter_count + 1);
            struct waiter *it = &waiters[waiter_count++];
            *it = (struct waiter){.thread = thread};
            it->inner_tid = depth ? namespace_id(tid, NS_PID, depth, tid) : tid;
            it->switches = count_switches(tid);
            read_blocked_call(thread, it->call_text, &it->call);
        }
    }
}

static bool is_in_same_call(const struct waiter *waiter) {
    char text[CALL_TEXT_BYTES];
    struct call call;
    return read_blocked_call(waiter->thread, text, &call) && !strcmp(text, waiter->call_text);
}

/* One that a signal has stopped shows the call that it was in, and may not need to go back to it.
 */
static bool is_still(const struct waiter *waiter) {
    struct proc_stat stat;
    pid_t tid = waiter->thread->tid;
    return procfs_stat(tid, tid, &stat) && (stat.state == 'S' || stat.state == 'D') &&
           waiter->switches && count_switches(tid) == waiter->switches;
}

/* Such a thread wakes every few milliseconds, but gets no further while the holder sleeps. Only the
 * wait to take the GIL has a timeout; that of a thread which has just given it up has none. */
static void note_gil_wait(struct waiter *waiter) {
    struct thread *thread = waiter->thread;
    const struct python *python = thread->process->python.process ? thread_python(thread) : NULL;
    char text[CALL_TEXT_BYTES];
    struct call call;
    struct futex_wait wait;
    if (python && read_blocked_call(thread, text, &call) && futex_examine(&call, &wait) &&
        gil_has_futex(python, thread->tid, *call.arguments)) {
        waiter->kind = "gil";
        waiter->is_open = !wait.is_timed;
    }
}

/* A thread that was started after the survey is in no graph, and could act for its process. */
static void open_waits_for_newcomers(void) {
    struct id_map grown = {0};
    for (struct process *process = processes; process; process = process->next) {
        DIR *list = procfs_list(process->pid);
        for (pid_t tid; (tid = procfs_next(list));)
            if (tid != process->pid && !thread_find(tid))
                *id_map_slot(&grown, process->pid) = 1;
    }
    EACH_WAITER(it) {
        for (size_t i = 0; !it->address && i < it->owner_count; i++)
            it->is_open |= id_map_find(&grown, it->owners[i]);
    }
    free(grown.entries);
}

static void send_wait(const struct waiter *it, uint64_t at) {
    bool is_gil = !strcmp(it->kind, "gil");
    if (!is_gil && !is_in_same_call(it)) /* then its stack may be of something else */
        return;
    bool is_confirmed = is_gil || is_still(it);
    uint32_t variable = it->address ? space_variable(&it->thread->process->space, it->address) : 0;
    locations_flush();
    event_begin_task(EVENT_thread_wait, at, 0, it->thread->process->pid);
    PUT(int32_t, it->thread->tid);
    put_string(it->kind);
    PUT(uint8_t, it->is_timed);
    PUT(uint8_t, is_confirmed && !it->is_open);
    PUT(uint64_t, it->address);
    PUT(uint32_t, variable);
    put_string(it->file ? it->file : "");
    put_string(it->fate ? it->fate : "");
    PUT(uint32_t, it->owner_count);
    put_bytes(it->owners, it->owner_count * sizeof *it->owners);
    event_send(STREAM_CPU);
}

static void find_owners(bool only_futexes) {
    EACH_WAITER(it) {
        note_gil_wait(it);
    } /* before any lock that it holds is read */
    EACH_WAITER(it) {
        find_futex_owner(it);
        if (!only_futexes)
            find_children(it);
    }
    if (!only_futexes)
        find_file_holders();
    open_waits_for_newcomers();
}

static void send_waits(uint64_t at) {
    EACH_WAITER(it) {
        if (it->kind)
            send_wait(it, at);
    }
}

void hangs_snapshot(void) {
    take_first_look();
    rounds_snapshot();
    uint64_t at = now_ns();
    find_owners(false);
    send_waits(at);
}

static bool is_stuck_on(const struct waiter *it, const struct id_map *stuck) {
    for (size_t i = 0; !it->fate && i < it->owner_count; i++)
        if (!id_map_find(stuck, it->owners[i]))
            return false;
    return true;
}

/* A coarse test, which the reader makes exact: some threads wait only for one another. */
static bool may_have_deadlock(void) {
    struct id_map stuck = {0};
    size_t count = 0, before;
    EACH_WAITER(it) {
        bool has_no_way_out = it->kind && !it->is_open &&
                              (!strcmp(it->kind, "gil") || !strcmp(it->kind, "refused") ||
                               (!it->is_timed && (it->owner_count || it->fate)));
        count += *id_map_slot(&stuck, it->thread->tid) = has_no_way_out;
    }
    do {
        before = count;
        EACH_WAITER(it) {
            if (id_map_find(&stuck, it->thread->tid) && !is_stuck_on(it, &stuck))
                *id_map_slot(&stuck, it->thread->tid) = 0, count--;
        }
    } while (count && count < before);
    free(stuck.entries);
    return count;
}

static void look_for_deadlock(bool only_futexes) {
    take_first_look();
    find_owners(only_futexes);
    if (may_have_deadlock()) {
        uint64_t at = now_ns();
        rounds_tell_waits(at);
        send_waits(at);
    }
}

static bool has_lock_wait_from(uint64_t earliest, uint64_t latest) {
    for (const struct process *process = processes; process; process = process->next)
        for (const struct thread *thread = process->threads; thread; thread = thread->next)
            if (thread->wait && thread->wait->lock && thread->wait->began > earliest &&
                thread->wait->began <= latest)
                return true;
    return false;
}

void hangs_poll(uint64_t now) {
    static uint64_t next, covered;
    if (!options.off_cpu || now < next || now < LONG_WAIT_NS)
        return;
    if (has_lock_wait_from(covered, now - LONG_WAIT_NS))
        look_for_deadlock(true);
    covered = now - LONG_WAIT_NS;
    next = now + MAX(LONG_WAIT_NS / 4, BUSY_PART * (now_ns() - now));
}

void hangs_finish(void) {
    if (options.off_cpu && !options.snapshot)
        look_for_deadlock(false);
}
