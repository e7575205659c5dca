#include "survey.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "accounts.h"
#include "base/options.h"
#include "base/own_processes.h"
#include "base/procfs.h"
#include "output/trace.h"
#include "perf/perf.h"

#define ARGUMENT_BYTES 60000
/* One library may take another's place without changing the size of the address space. */
#define MAPS_AGE_NS SECOND_NS
#define SURVEY_AGE_NS (250 * MILLISECOND_NS)
#define START_STEP_NS (10 * MILLISECOND_NS)

bool survey_is_complete;

static void send_seen(struct process *process, const struct proc_stat *stat, uint64_t at,
                      bool execed) {
    static char arguments[ARGUMENT_BYTES];
    char link[32], exe[PATH_MAX] = "";
    pid_t live = process_live_id(process);
    snprintf(link, sizeof link, "/proc/%d/exe", live);
    if (readlink(link, exe, sizeof exe - 1) > 0)
        strip_deleted(exe);
    /* Second, since it is empty from when an exec changes that link until `stat` shows the exec. */
    ssize_t length = read_proc(live, "cmdline", arguments, sizeof arguments);
    /* A first exec that has begun since `stat` was read must not give the fork its program. */
    struct proc_stat later;
    if (!stat->has_execed && *exe &&
        (length <= 0 || !procfs_stat(process->pid, 0, &later) || later.has_execed))
        *exe = length = 0;
    if (length == sizeof arguments - 1)
        memcpy(arguments + sizeof arguments - sizeof "\0" CUT_MARK, "\0" CUT_MARK,
               sizeof "\0" CUT_MARK);
    process->lacks_arguments = length <= 0 && *exe; /* its exec is still under way */
    while (length > 0 && !arguments[length - 1])    /* what is left of a longer title */
        length--;
    strcpy(process->told_name, stat->name);
    event_begin_task(EVENT_task_seen, at, 0, process->pid);
    PUT(int32_t, procfs_status_number(process->pid, "NSpid", process->pid));
    PUT(int32_t, stat->parent);
    PUT(uint64_t, stat->started);
    PUT(uint8_t, stat->has_execed);
    PUT(uint8_t, execed);
    put_string(stat->name);
    put_string(exe);
    put_fields(arguments, arguments + (length > 0 ? length + 1 : 0));
    event_send(STREAM_PROCESSES);
    event_send(STREAM_SPARE);
}

void survey_describe(struct process *process, bool execed) {
    uint64_t at = now_ns();
    struct proc_stat stat;
    process->lacks_arguments = false;
    /* A first exec that polling has yet to notice is left to it. */
    if (procfs_stat(process->pid, 0, &stat) && !procfs_has_ended(&stat) &&
        (!process->is_polled || process->has_execed || !stat.has_execed))
        send_seen(process, &stat, at, execed);
}

void survey_threads(struct process *process) {
    uint64_t now = now_ns();
    struct id_map present = {0};
    DIR *list = procfs_list(process->pid);
    for (pid_t tid; (tid = procfs_next(list));) {
        struct thread *thread = thread_find(tid);
        *id_map_slot(&present, tid) = 1;
        bool is_known = thread && thread->process == process;
        if (is_known && !thread->exited_at)
            continue;
        /* One that has just gone counts too: it tells an attach that it may have left a child. */
        struct proc_stat stat = {.is_exiting = true};
        procfs_stat(process->pid, tid, &stat);
        if (!stat.is_exiting || (!is_known && tid != process->pid && !sampling.watches_cpus))
            thread_add(process, tid, stat.name);
    }
    for (struct thread *thread = process->threads; thread && present.count; thread = thread->next)
        if (process->is_polled && !id_map_find(&present, thread->tid))
            thread_exited(thread, now);
    free(present.entries);
}

struct process *survey_process(pid_t pid, uint64_t at) {
    struct proc_stat stat;
    if (!procfs_stat(pid, 0, &stat) || procfs_has_ended(&stat))
        return NULL;
    /* Its start is rounded down. If it had been there before the attach, it would be known. */
    if (survey_is_complete && stat.started + START_STEP_NS > recording_began)
        stat.started = MAX(stat.started, recording_began);
    struct process *process = process_add(pid, at);
    process->is_polled = !perf_is_open();
    process->layout = stat.layout;
    process->has_execed = stat.has_execed;
    /* A child of the tree has spent all of its time within the recording. */
    if (options.target != LAUNCH && (stat.started < recording_began || !process->is_polled))
        accounts_begin(process);
    survey_threads(process);
    send_seen(process, &stat, at, false);
    return process;
}

struct thread *survey_thread(pid_t pid, pid_t tid, uint64_t at) {
    if (pid <= 0 || tid <= 0) /* already reaped, or in a pid namespace above ours */
        return NULL;
    struct thread *thread = thread_find(tid);
    if (likely(thread && thread->process->pid == pid))
        return thread;
    struct process *process = process_find(pid);
    if (!process && !(process = survey_process(pid, at)))
        process = process_add(pid, at);
    struct proc_stat stat = {.name = ""};
    if ((thread = thread_find(tid)) && thread->process == process)
        return thread;
    procfs_stat(pid, tid, &stat);
    return thread_add(process, tid, stat.name);
}

enum kinship { STRANGER, KIN, GONE, EXITING_KIN };

/* Takes on its ancestors first. `strangers` are known not to be of the tree. The child of one that
 * has gone is about to get another parent, which may be us. The child of one that is exiting is
 * taken on at once, since its next parent may be a stranger. */
static enum kinship join_tree(pid_t pid, const struct id_map *strangers, int depth) {
    struct proc_stat stat;
    struct process *known = process_find(pid);
    if (known && !known->exited_at)
        return KIN;
    if (known) /* to perf events, a setuid exec is an exit too */
        return procfs_stat(pid, 0, &stat) && stat.is_exiting ? EXITING_KIN : GONE;
    if (pid <= 0 || !depth || is_own_process(pid) || id_map_find(strangers, pid))
        return STRANGER;
    if (!procfs_stat(pid, 0, &stat))
        return GONE;
    /* A leak scan's helper has its parent's name at first, and must not be stopped. */
    if (options.heap && stat.exits_silently)
        return STRANGER;
    enum kinship kinship =
        stat.parent == getpid() ? KIN : join_tree(stat.parent, strangers, depth - 1);
    if (kinship != KIN && kinship != EXITING_KIN)
        return kinship;
    return survey_process(pid, now_ns()) ? KIN : EXITING_KIN;
}

void survey_descendants(bool everybody) {
    static struct id_map strangers;
    struct id_map still_there = {0};
    DIR *list = procfs_list(0);
    for (pid_t pid; (pid = procfs_next(list));) {
        if (everybody && !process_find(pid))
            survey_process(pid, now_ns());
        else if (join_tree(pid, &strangers, 64) == STRANGER)
            *id_map_slot(&still_there, pid) = 1;
    }
    free(strangers.entries);
    strangers = still_there;
}

/* Asks twice, since a main thread vanishes for a moment when another thread execs. */
static bool is_alive(pid_t pid, struct proc_stat *stat) {
    for (int asked = 0; asked < 2; asked++)
        if (procfs_stat(pid, 0, stat) && !procfs_has_ended(stat))
            return true;
    return false;
}

/* A process also hides its layout by ceasing to be dumpable, but then it keeps its name. */
static bool shows_exec(const struct process *process, const struct proc_stat *stat, bool renamed) {
    if (stat->has_execed && !process->has_execed)
        return true;
    bool is_hidden = stat->layout == LAYOUT_HIDDEN || process->layout == LAYOUT_HIDDEN;
    return process->layout != LAYOUT_UNKNOWN && stat->layout != process->layout &&
           (!is_hidden || renamed);
}

void survey_changes(struct process *process) {
    uint64_t now = now_ns();
    struct proc_stat stat;
    if (!is_alive(process->pid, &stat)) {
        for (struct thread *thread = process->threads; thread; thread = thread->next)
            thread_exited(thread, now);
        process->exited_at = now;
        event_begin_task(EVENT_task_exit, now, 0, process->pid);
        event_send(STREAM_PROCESSES);
        return;
    }
    if (stat.is_exiting || stat.layout == LAYOUT_UNKNOWN) {
        process->space.known &= stat.threads <= 1; /* /proc has no layout for a dead main thread */
        return;
    }
    struct thread *leader = thread_find(process->pid);
    if (!leader || leader->exited_at)
        leader = thread_add(process, process->pid, stat.name);
    bool renamed = strcmp(leader->name, stat.name), execed = shows_exec(process, &stat, renamed);
    if (execed)
        process_execed(process, leader, now);
    if (execed || renamed || (*process->told_name && strcmp(process->told_name, stat.name))) {
        thread_rename(leader, stat.name);
        send_seen(process, &stat, now, execed);
    }
    if (execed || stat.extent != process->extent || now - process->mapped_at > MAPS_AGE_NS) {
        process->space.known = false;
        process->mapped_at = now;
    }
    process->layout = stat.layout;
    process->extent = stat.extent;
}

/* The last field of loadavg is the newest pid. Some sandboxes make it up. */
bool survey_is_due(void) {
    static uint64_t surveyed_at;
    static long newest;
    char text[128];
    const char *last =
        read_file("/proc/loadavg", text, sizeof text) > 0 ? strrchr(text, ' ') : NULL;
    uint64_t now = now_ns();
    if (last && atol(last) == newest && now - surveyed_at < SURVEY_AGE_NS)
        return false;
    newest = last ? atol(last) : 0;
    surveyed_at = now;
    return true;
}
