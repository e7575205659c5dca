#include "rounds.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "accounts.h"
#include "base/options.h"
#include "base/procfs.h"
#include "contention.h"
#include "output/trace.h"
#include "perf/perf.h"
#include "python/gil.h"
#include "samples.h"
#include "self_tracers.h"
#include "stopped.h"
#include "stops.h"
#include "survey.h"
#include "waits.h"

#define STOP_PATIENCE_NS (5 * MILLISECOND_NS)
#define HOLDER_PATIENCE_NS (MILLISECOND_NS / 4)
#define SNAPSHOT_PATIENCE_NS (100 * MILLISECOND_NS)
#define LAST_PATIENCE_NS (500 * MILLISECOND_NS)
/* With many threads, rounds are spaced out so as to take at most this part of a core. */
#define BUSY_PART 8
/* A sample that stood for more rounds than this would say too much. The rest stays unsampled. */
#define OWED_ROUNDS 8
#define SYSTEM_SAVED_NS (50 * MILLISECOND_NS)
#define MOST_GIL_HOLDERS 256

struct round {
    uint64_t before, now; /* when the last one and this one began */
    bool stops_threads;
};

static uint64_t previous, next_round;

/* Returns whether the thread has run since the last call. */
static bool update_run_time(struct thread *thread, const struct round *round) {
    char text[96];
    struct proc_stat stat;
    uint64_t run = 0, switches = 0;
    if (thread_read_proc(thread, "schedstat", text, sizeof text) > 0) {
        sscanf(text, "%" SCNu64 " %*u %" SCNu64, &run, &switches);
    } else if (procfs_stat(thread->process->pid, thread->tid, &stat)) { /* a leaner kernel */
        run = stat.cpu_ns;
        switches = round->now;
    } else if (thread->process->is_polled) {
        thread_exited(thread, round->now);
    }
    bool moved = run != thread->run_ns || switches != thread->switches;
    uint64_t elapsed = round->now - round->before;
    uint64_t used = thread->switches ? run - MIN(thread->run_ns, run) : MIN(run, elapsed);
    thread->owed_ns = MIN(thread->owed_ns + used, OWED_ROUNDS * elapsed);
    thread->run_ns = run;
    thread->switches = switches;
    return moved;
}

/* The kernel counts it by ticks, so some is saved up to even those out. */
static void update_system_time(struct thread *thread, const struct proc_stat *stat) {
    uint64_t used = stat->system_ns - MIN(thread->system_ns, stat->system_ns);
    uint64_t most = thread->owed_ns + (thread->system_ns ? SYSTEM_SAVED_NS : 0);
    thread->system_owed_ns = MIN(thread->system_owed_ns + used, most);
    thread->system_ns = stat->system_ns;
}

static void sample_if_running(struct thread *thread) {
    struct proc_stat stat;
    if (!procfs_stat(thread->process->pid, thread->tid, &stat) || stat.is_exiting)
        return;
    if (strcmp(stat.name, thread->name) && thread->tid != thread->process->pid)
        thread_rename(thread, stat.name);
    update_system_time(thread, &stat);
    if (stat.state == 'R' && !process_traces_itself(thread->process))
        stop_mark(thread);
}

/* /proc shows a stop of our own as a wait. */
static bool is_being_stopped(const struct thread *thread) {
    return thread->is_seized || (thread->is_escorted && thread->process->has_escort);
}

static void visit(struct thread *thread, const struct round *round) {
    bool moved = update_run_time(thread, round);
    if (thread->exited_at)
        return;
    /* One that has been given its lock but has no CPU yet is not its new holder's to answer for. */
    moved = moved || (thread->wait && thread->wait->lock && !is_asleep_in(&thread->wait->call));
    if (options.off_cpu && thread->wait && !moved) {
        wait_continue(thread, round->now);
    } else if (options.off_cpu && !is_being_stopped(thread)) {
        wait_end(thread, round->before);
        struct proc_stat stat; /* it may have named itself, and never be seen running */
        if (thread->process->is_polled && thread->tid != thread->process->pid &&
            procfs_stat(thread->process->pid, thread->tid, &stat) &&
            strcmp(stat.name, thread->name))
            thread_rename(thread, stat.name);
        if (wait_begin(thread, MAX(round->before, thread->process->born)) == THREAD_UNREADABLE &&
            (errno == EPERM || errno == EACCES))
            stopped_note_seizure(thread, EPERM);
    }
    if (round->stops_threads && !thread->wait && round->now >= thread->next_stop &&
        thread->owed_ns >= (round->now - round->before) / 2)
        sample_if_running(thread);
}

static void make_round(const struct round *round) {
    bool may_have_forked = round->stops_threads && survey_is_due();
    if (may_have_forked)
        survey_descendants(false);
    claims_expire(round->now);
    for (struct process *process = processes; process; process = process->next) {
        if (process->exited_at)
            continue;
        bool has_run =
            accounts_update(process) || process->account.latest.total != process->visited;
        process->visited = process->account.latest.total;
        if (process->is_polled && has_run)
            survey_changes(process);
        if (may_have_forked && !process->exited_at)
            survey_threads(process);
        for (struct thread *thread = process->threads; thread; thread = thread->next) {
            if (thread->exited_at)
                continue;
            if (has_run || (options.off_cpu && !thread->wait))
                visit(thread, round);
            else
                wait_continue(thread, round->now);
        }
        bool has_asked = options.off_cpu && contention_charge(process, round->before, round->now);
        if (options.off_cpu || (round->stops_threads && has_run))
            stops_request(process);
        /* All who wait for a stopped holder would wait for the rest of the round too. */
        if (!round->stops_threads)
            stops_collect(has_asked ? HOLDER_PATIENCE_NS : 0);
    }
}

/* A round that had to read a new binary says nothing of the next. */
static uint64_t usual_cost(uint64_t cost) {
    static uint64_t before[2];
    uint64_t least = MIN(cost, MIN(before[0], before[1]));
    before[1] = before[0];
    before[0] = cost;
    return least;
}

uint64_t rounds_poll(uint64_t now) {
    bool stops_threads = !perf_is_open();
    if (!stops_threads && !options.off_cpu)
        return NEVER;
    if (now < next_round)
        return stops_collect(0) ? MIN(next_round, now + MILLISECOND_NS) : next_round;
    uint64_t period = SECOND_NS / (stops_threads ? options.frequency : ROUNDS_DEFAULT_FREQUENCY);
    uint64_t spent = own_cpu_ns();
    make_round(&(struct round){previous ? previous : now - period, now, stops_threads});
    stops_collect(STOP_PATIENCE_NS);
    previous = now;
    next_round = MAX(next_round + period,
                     now + MAX(BUSY_PART * usual_cost(own_cpu_ns() - spent), period / 2));
    return next_round;
}

static void tell_state(const struct thread *thread, const struct proc_stat *stat, uint64_t now) {
    event_begin_task(EVENT_thread_state, now, 0, thread->process->pid);
    PUT(int32_t, thread->tid);
    put_string(stat->name);
    put_string((char[]){stat->state, 0});
    event_send(STREAM_CPU);
}

static void look_at(struct thread *thread, uint64_t now) {
    struct proc_stat stat;
    if (!procfs_stat(thread->process->pid, thread->tid, &stat))
        return;
    thread->owed_ns = thread->system_owed_ns = 1;
    enum thread_state state = wait_begin(thread, now - 1);
    wait_end(thread, now);
    thread->refusals = state == THREAD_UNREADABLE;
    if (state == THREAD_RUNNING)
        stop_mark(thread);
    tell_state(thread, &stat, now);
}

static void tell_gil_holders(struct process *process, uint64_t now) {
    struct thread *any = thread_find(process_live_id(process));
    const struct python *python = any && process->python.process ? thread_python(any) : NULL;
    uintptr_t states[MOST_GIL_HOLDERS];
    for (size_t i = python ? gil_holders(python, any->tid, states, COUNT_OF(states)) : 0; i--;) {
        for (struct thread *thread = process->threads; thread; thread = thread->next) {
            if (!states[i] || thread->python.state != states[i])
                continue;
            event_begin_task(EVENT_gil_holder, now, 0, process->pid);
            PUT(int32_t, thread->tid);
            event_send(STREAM_CPU);
        }
    }
}

void rounds_snapshot(void) {
    static struct stack none; /* with an initialiser, all of it would be in the file */
    none.ending = ENDING_NO_ACCESS;
    uint64_t now = now_ns();
    for (struct process *process = processes; process; process = process->next) {
        for (struct thread *thread = process->threads; thread; thread = thread->next)
            look_at(thread, now);
        stops_request(process);
        stops_collect(SNAPSHOT_PATIENCE_NS);
        tell_gil_holders(process, now);
        for (struct thread *thread = process->threads; thread; thread = thread->next) {
            if (thread->refusals) {
                stopped_note_refusal(thread, EPERM);
                samples_add(VIEW_CPU, thread, now, 1, &none);
            }
        }
    }
}

void rounds_tell_waits(uint64_t now) {
    for (struct process *process = processes; process; process = process->next) {
        for (struct thread *thread = process->threads; thread; thread = thread->next) {
            struct proc_stat stat;
            if (thread->exited_at || !procfs_stat(process->pid, thread->tid, &stat))
                continue;
            if (thread->wait) /* a nanosecond of it, for its stack */
                samples_add(VIEW_OFF_CPU, thread, now, 1, wait_stack(thread->wait));
            tell_state(thread, &stat, now);
        }
        if (!process->exited_at)
            tell_gil_holders(process, now);
    }
}

void rounds_finish(void) {
    stops_collect(LAST_PATIENCE_NS);
}
