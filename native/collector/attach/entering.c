#include "entering.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/options.h"
#include "base/own_processes.h"
#include "base/procfs.h"
#include "cpu/tracked.h"
#include "images/images.h"
#include "inject/agent_file.h"
#include "inject/knock.h"
#include "inject/leaving.h"
#include "inject/loading.h"
#include "launch/launch.h"
#include "members.h"
#include "output/trace.h"
#include "perf/rings.h"
#include "segments/notices.h"

/* A new process has this long to be entered by its parent's agent, or to end. */
#define GRACE_NS (30 * MILLISECOND_NS)
#define PATIENCE_NS (3 * SECOND_NS)
#define LEAST_PATIENCE_NS (SECOND_NS / 2) /* under a short --duration */
/* One process is tried for so long at a time, with breaks in which it moves on. */
#define TURN_NS (20 * MILLISECOND_NS)
#define BREAK_NS (MILLISECOND_NS / 10)
#define TRIES_BEFORE_INSISTING 20

static char *variable;
static uint64_t token;
static size_t successes, failures;

static enum cause call_attach(struct visit *visit, struct entering *entry) {
    struct filters *filters = &visit->filters;
    enum cause cause = hold_all(&visit->hold);
    if (cause)
        return cause;
    hold_move_to_agents_finisher(&visit->hold);
    filters_read(filters, &visit->hold);
    if (!filters->are_known)
        return filters_judge_loading(filters, &visit->hold, false);
    visit_find_door(visit);
    enum door_command command = visit->door.token == token ? DOOR_HOOK_AGAIN : DOOR_ATTACH;
    struct door_call call = {command, .filter_bytes = filters->word_count * sizeof(uint64_t),
                             .insists = ++entry->knocks > TRIES_BEFORE_INSISTING};
    call.payload_bytes = call.filter_bytes + strlen(variable) + 1;
    char *payload = allocate(call.payload_bytes);
    strcpy(
        (char *)mempcpy(payload, filters->words ? (void *)filters->words : "", call.filter_bytes),
        variable);
    cause = knock(visit, &call, payload);
    free(payload);
    entry->heap_cause = call.heap_cause;
    return cause;
}

struct turn {
    struct visit *visit;
    struct entering *entry;
    struct landmarks landmarks;
};

static enum cause load_and_attach(void *context) {
    struct turn *turn = context;
    struct visit *visit = turn->visit;
    bool is_loaded = visit->door_address;
    enum cause cause =
        is_loaded ? CAUSE_NONE : loading_try(&visit->hold, &visit->filters, &turn->landmarks);
    if (cause)
        return cause;
    /* A thread that has gone back by itself is no longer held. */
    if (!visit_find_door(visit) || (!is_loaded && visit->hold.threads->is_gone))
        return TRY_AGAIN;
    return call_attach(visit, turn->entry);
}

static enum cause take_turn(struct visit *visit, struct entering *entry) {
    if (!calling_has_stub)
        return CAUSE_NOT_PORTED;
    struct turn turn = {.visit = visit, .entry = entry};
    struct hold *hold = &visit->hold;
    enum cause cause = visit->door_address ? CAUSE_NONE : landmarks_init(&turn.landmarks, hold);
    if (!cause) {
        listener_reach(hold->live);
        visit_count_filters(visit);
        uint64_t deadline = now_ns() + TURN_NS;
        while ((cause = hold_during(hold, load_and_attach, &turn)) == TRY_AGAIN &&
               now_ns() <= deadline)
            nanosleep(&(struct timespec){.tv_nsec = BREAK_NS}, NULL);
    }
    landmarks_deinit(&turn.landmarks);
    return cause;
}

static void conclude(struct process *process) {
    struct entering *entry = &process->entering;
    enum cause cause = entry->cause;
    const char *detail = entry->detail;
    entry->is_settled = true;
    if (cause == CAUSE_GONE)
        return;
    event_begin_task(EVENT_agent_attach, now_ns(), 0, process->pid);
    put_string(cause_name(cause));
    put_string(cause ? detail : "");
    PUT(uint64_t, entry->pause_ns);
    event_send(STREAM_PROCESSES);
    /* With only the heap asked for, an agent that cannot record it is of no use. */
    if (!cause && !*options.rules && entry->heap_cause != CAUSE_SKIPPED)
        cause = entry->heap_cause;
    if (cause && process->since <= recording_began + PATIENCE_NS)
        report("refused %d %s %s", process->pid, cause_name(cause), detail);
    ++*(cause ? &failures : &successes);
}

static void enter(struct process *process) {
    struct entering *entry = &process->entering;
    struct proc_stat stat;
    if (is_own_process(process->pid) || !procfs_stat(process->pid, 0, &stat) ||
        stat.exits_silently || stat.is_kernels) { /* the first is a scan's helper */
        entry->is_settled = true;
        return;
    }
    struct visit visit;
    enum cause cause = visit_init(&visit, process->pid);
    entry->is_settled = !cause && visit.door.token == token && visit.door.unfinished != token;
    if (!cause && !entry->is_settled)
        cause = procfs_shares_memory(process->pid, &stat) ? TRY_AGAIN : take_turn(&visit, entry);
    visit_deinit(&visit);
    entry->pause_ns = MAX(entry->pause_ns, visit.hold.longest_ns);
    uint64_t now = now_ns();
    entry->deadline = entry->deadline ? entry->deadline : now + PATIENCE_NS;
    entry->next_try = now + TURN_NS;
    entry->cause = cause == TRY_AGAIN ? CAUSE_NO_SAFE_POINT : cause;
    snprintf(entry->detail, sizeof entry->detail, "%s", visit.hold.detail);
    /* A thread that will not stop now, such as a vfork parent, may do so later. */
    if (!entry->is_settled &&
        ((cause != TRY_AGAIN && cause != CAUSE_UNRESPONSIVE) || now > entry->deadline))
        conclude(process);
}

static bool is_being_tried(const struct process *process) {
    return !process->entering.is_settled && !process->exited_at && process->entering.deadline;
}

static bool is_any_named_being_tried(void) {
    for (pid_t *pid = options.pids; options.target == PIDS && *pid; pid++)
        if (process_find(*pid) && is_being_tried(process_find(*pid)))
            return true;
    return false;
}

static void give_up_the_rest(void) {
    for (struct process *process = processes; process; process = process->next)
        if (is_being_tried(process))
            conclude(process);
}

static bool is_wanted(const struct process *process, bool is_first) {
    return is_first || (process->since > process->born ? options.follow_exec : options.follow_fork);
}

/* Returns whether any is still to be tried. */
static bool make_round(bool is_first) {
    bool some_wait = false;
    for (struct process *process = processes; process; process = process->next) {
        struct entering *entry = &process->entering;
        if (entry->since != process->since)
            *entry = (struct entering){.since = process->since,
                                       .next_try = is_first ? 0 : process->since + GRACE_NS,
                                       .is_settled = !is_wanted(process, is_first)};
        if (!entry->is_settled && !process->exited_at && now_ns() >= entry->next_try) {
            leaving_note(process->pid);
            enter(process);
            listener_poll();
        }
        some_wait |= is_being_tried(process);
    }
    return some_wait;
}

bool entering_begin(const struct listener_address *address, uint64_t *began) {
    variable = launch_configuration(address);
    leaving_guard(token = address->token, listener_remove_path);
    uint64_t deadline = now_ns() + 2 * PATIENCE_NS;
    for (bool is_first = true;; is_first = false) {
        bool has_begun = !is_first && (options.cpu || (successes && !is_any_named_being_tried()));
        bool some_wait = make_round(is_first);
        uint64_t now = now_ns();
        *began = has_begun ? *began : now;
        if (has_begun && now - *began >= MAX(options.duration_ns, LEAST_PATIENCE_NS))
            give_up_the_rest();
        if (!some_wait || now > deadline)
            break;
        /* Not the event loop: an answer to a request tells that the attach is over. */
        nanosleep(&(struct timespec){.tv_nsec = TURN_NS / 4}, NULL);
        listener_poll();
        images_poll();
        rings_drain();
    }
    return successes || !failures;
}

void entering_poll(void) {
    if (!variable)
        return;
    members_poll();
    make_round(false);
}

void entering_finish(void) {
    if (!variable)
        return;
    give_up_the_rest();
    for (struct process *process = processes; process; process = process->next)
        leaving_note(process->pid);
    leaving_now();
    variable = NULL;
}
