#include "tracked.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "accounts.h"
#include "base/options.h"
#include "base/procfs.h"
#include "deferred.h"
#include "output/trace.h"
#include "tree/departed.h"
#include "unwind/offered.h"
#include "waits.h"

#define REMAP_PAUSE_NS (250 * MILLISECOND_NS)

struct process *processes;
bool births_in_doubt;

/* By number, in pages that are made on first use. Linux has at most 2^22 pids. */
#define PAGE_BITS 8
static struct entry {
    struct process *process;
    struct thread *thread;
} *pages[1 << (22 - PAGE_BITS)];
static uint16_t page_users[COUNT_OF(pages)];

static struct entry *entry_of(pid_t id) {
    struct entry *page = pages[((uint32_t)id >> PAGE_BITS) % COUNT_OF(pages)];
    return page ? &page[(uint32_t)id % (1 << PAGE_BITS)] : NULL;
}

static struct entry *claim(pid_t id) {
    size_t page = ((uint32_t)id >> PAGE_BITS) % COUNT_OF(pages);
    if (!page_users[page]++)
        pages[page] = allocate(sizeof **pages << PAGE_BITS);
    return entry_of(id);
}

static void release(pid_t id) {
    size_t page = ((uint32_t)id >> PAGE_BITS) % COUNT_OF(pages);
    if (!--page_users[page]) {
        free(pages[page]);
        pages[page] = NULL;
    }
}

struct process *process_find(pid_t pid) {
    struct entry *entry = entry_of(pid);
    return entry ? entry->process : NULL;
}

struct thread *thread_find(pid_t tid) {
    struct entry *entry = entry_of(tid);
    return entry ? entry->thread : NULL;
}

struct process *process_add(pid_t pid, uint64_t at) {
    struct process *process = process_find(pid);
    if (process)
        process_remove(process);
    process = claim(pid)->process = allocate(sizeof *process);
    *process = (struct process){pid, processes, &processes, .born = at, .since = at, .pidfd = -1};
    if (processes)
        processes->link = &process->next;
    /* With an agent, statuses come from it. A whole machine's would cost too many descriptors. */
    if (!(options.preload && options.target == LAUNCH) && options.target != MACHINE &&
        !options.snapshot)
        process->pidfd = open_pidfd(pid);
    if (process->pidfd >= 0 && !leaves_spare_descriptors(process->pidfd))
        close(process->pidfd), process->pidfd = -1;
    return processes = process;
}

struct thread *thread_add(struct process *process, pid_t tid, const char *name) {
    struct thread *thread = thread_find(tid);
    if (thread)
        thread_exited(thread, now_ns());
    thread = claim(tid)->thread = allocate(sizeof *thread);
    *thread = (struct thread){tid, process, .next = process->threads};
    thread_rename(thread, name);
    process->live_threads++;
    process->exited_at = 0;
    return process->threads = thread;
}

void thread_forked(struct thread *parent, pid_t pid, pid_t tid, uint64_t at) {
    struct thread *thread = thread_find(tid);
    if (thread && thread->followed_since > at)
        return; /* an attach has found it already */
    struct process *process = parent->process;
    if (pid == tid) {
        if (!process->space.known)
            space_read(&process->space, parent->tid);
        process = process_add(pid, at);
        space_copy(&process->space, &parent->process->space);
    }
    thread = thread_add(process, tid, parent->name);
    thread->event_sets = parent->event_sets;
    bool inherits = parent->followed_since && parent->followed_since < at;
    thread->owner = at < parent->followed_since ? parent->earlier_owner : parent->owner;
    bool is_in_doubt = inherits && at < parent->forking_until;
    thread->is_unproven = is_in_doubt && parent->event_sets == MOST_EVENT_SETS;
    thread->followed_since = inherits && (!is_in_doubt || thread->is_unproven) ? at : 0;
    if (inherits) {
        births_in_doubt |= !thread->followed_since;
        parent->forking_until = 0;
    }
}

void thread_rename(struct thread *thread, const char *name) {
    snprintf(thread->name, sizeof thread->name, "%s", name);
    memset(thread->listed, 0, sizeof thread->listed);
}

static uint32_t generated_binary(void *context) {
    struct process *process = context;
    if (!process->generated.binary) {
        generated_begin(&process->generated,
                        (struct generator){process->pid, process_live_id(process), process->pid,
                                           process->born});
        generated_find_dump(&process->generated, &process->space);
    }
    generated_watch(&process->generated);
    return process->generated.binary;
}

static void finish_generated(struct process *process) {
    if (process->generated.binary)
        generated_find_dump(&process->generated, &process->space);
    generated_finish(&process->generated);
}

void process_execed(struct process *process, struct thread *leader, uint64_t at) {
    for (struct thread *thread = process->threads; thread; thread = thread->next)
        thread_exited(thread, at);
    /* Whichever thread made the call goes on under the main thread's number. */
    leader->exited_at = process->exited_at = 0;
    process->live_threads = 1;
    process->since = at;
    process->has_execed = true;
    process->traces_itself = process->takes_ignored_signals = false;
    process->layout = LAYOUT_UNKNOWN;
    process->lacks_arguments = !options.preload || options.target != LAUNCH;
    finish_generated(process);
    python_presence_deinit(&process->python);
    space_deinit(&process->space);
}

bool thread_exited(struct thread *thread, uint64_t at) {
    if (thread->exited_at)
        return false;
    wait_end(thread, at);
    deferred_finish(thread);
    thread->exited_at = at;
    if (--thread->process->live_threads || thread->process->is_polled)
        return false;
    thread->process->exited_at = at;
    return true;
}

bool thread_has_other_owner(pid_t tid, pid_t owner, uint64_t at) {
    struct thread *thread = thread_find(tid);
    if (unlikely(thread && thread->is_unproven))
        thread->is_unproven = owner != thread->owner;
    if (!thread || (thread->exited_at && at > thread->exited_at)) /* /proc may tell of that first */
        return false;
    pid_t *counted = at < thread->followed_since ? &thread->earlier_owner : &thread->owner;
    *counted = *counted ? *counted : owner;
    return *counted != owner;
}

void process_sweep(struct process *process, uint64_t before) {
    for (struct thread **link = &process->threads, *thread; (thread = *link);) {
        if (!thread->exited_at || thread->exited_at >= before) {
            link = &thread->next;
            continue;
        }
        if (thread->is_unproven) /* not even its exit came from its owner's events */
            send_cpu_loss(now_ns(), process->pid, "threads-missed", 0);
        *link = thread->next;
        if (thread_find(thread->tid) == thread)
            entry_of(thread->tid)->thread = NULL;
        release(thread->tid);
        python_thread_deinit(&thread->python);
        free(thread);
    }
}

void process_remove(struct process *process) {
    accounts_write(process);
    finish_generated(process);
    if (process->pidfd >= 0 && process->exited_at)
        departed_add(process->pid, process->pidfd);
    else if (process->pidfd >= 0)
        close(process->pidfd);
    for (struct thread *thread = process->threads; thread; thread = thread->next)
        thread_exited(thread, now_ns());
    process_sweep(process, NEVER);
    python_presence_deinit(&process->python);
    space_deinit(&process->space);
    if ((*process->link = process->next))
        process->next->link = process->link;
    entry_of(process->pid)->process = NULL;
    release(process->pid);
    free(process);
}

static struct python_process *python_of(struct process *process) {
    return python_process_of(&process->python, &process->space, process->pid);
}

const struct python *thread_python(struct thread *thread) {
    if (!thread->process->space.known)
        space_read(&thread->process->space, thread->tid);
    struct python_process *python = python_of(thread->process);
    return python ? python_process_layout(python, thread->tid) : NULL;
}

bool thread_walk(struct thread *thread, const struct snapshot *snapshot, struct stack *stack) {
    static struct trail trail;
    struct process *process = thread->process;
    struct code_map map = {&process->space, generated_binary, process, NULL, NULL};
    size_t given = stack->count;
    if (process->is_polled) { /* a new library may have taken the very place of another */
        offered_poll();
        process->space.known &= process->offers_seen == offered_count;
        process->offers_seen = offered_count;
    }
    if (!process->space.known ||
        (process->is_polled && !space_find(&process->space, snapshot->registers.pc)))
        space_read(&process->space, thread->tid);
    map.trail = python_of(process) ? &trail : NULL;
    walk_stack(stack, snapshot, &map);
    /* Nobody tells us of a polled process's new code, and an mprotect leaves no other sign. */
    bool is_astray = stack->ending == ENDING_BAD_FRAME || stack->ending == ENDING_NO_UNWIND_INFO;
    if (is_astray && process->is_polled && now_ns() >= process->next_remap) {
        space_read(&process->space, thread->tid);
        stack->count = given;
        map.trail = python_of(process) ? &trail : NULL;
        walk_stack(stack, snapshot, &map);
        process->next_remap = stack->ending > ENDING_INFERRED ? now_ns() + REMAP_PAUSE_NS : 0;
    }
    return !map.trail ||
           python_process_weave(process->python.process, &thread->python, snapshot, &trail, stack);
}

ssize_t thread_read_proc(const struct thread *thread, const char *name, char *text, size_t size) {
    char path[40];
    snprintf(path, sizeof path, "task/%d/%s", thread->tid, name);
    return read_proc(thread->process->pid, path, text, size);
}

pid_t process_live_id(const struct process *process) {
    const struct thread *leader = thread_find(process->pid);
    pid_t oldest = process->pid;
    if (leader && !leader->exited_at)
        return oldest;
    for (const struct thread *thread = process->threads; thread; thread = thread->next)
        oldest = thread->exited_at ? oldest : thread->tid;
    return oldest;
}
