#include "tasks.h"

#include "accounts.h"
#include "base/options.h"
#include "deferred.h"
#include "output/trace.h"
#include "perf/perf.h"
#include "survey.h"

#define RECENT_EXECS 4096
#define MISC_BUILD_ID (1 << 14) /* PERF_RECORD_MISC_MMAP_BUILD_ID, which older headers lack */

/* The layouts of perf_event_open(2). */
struct task_record {
    struct perf_event_header header;
    uint32_t pid, parent_pid, tid, parent_tid;
};

struct name_record {
    struct perf_event_header header;
    uint32_t pid, tid;
    char name[];
};

struct mmap_record {
    struct perf_event_header header;
    uint32_t pid, tid;
    uint64_t address, length, offset;
    union {
        struct {
            uint64_t device, inode;
        };
        struct {
            uint8_t build_id_size, reserved[3], build_id[20];
        };
    };
    uint32_t protection, flags;
    char path[];
};

struct count_record { /* of lost records, or of a thread's nanoseconds */
    struct perf_event_header header;
    uint64_t whose, count;
};

/* An exec's first mapping is its executable. */
static uint32_t awaits_binary[RECENT_EXECS];

static void lose(uint64_t count) {
    event_begin(EVENT_tasks_lost);
    PUT(uint64_t, count);
    event_send(STREAM_PROCESSES);
    for (struct process *process = processes; process; process = process->next)
        process->space.known = false;
}

static void on_nearly_full(void) {
    lose(1);
}

static void on_fork(const struct task_record *task, const struct record_origin *origin) {
    struct thread *parent =
        options.tracks ? survey_thread(task->parent_pid, task->parent_tid, origin->time) : NULL;
    if (task->pid == task->tid) {
        event_begin_task(EVENT_task_fork, origin->time, 0, task->pid);
        PUT(int32_t, task->parent_pid);
        event_send(STREAM_PROCESSES);
    }
    if (parent)
        thread_forked(parent, task->pid, task->tid, origin->time);
}

static void on_exit_record(const struct task_record *task, uint64_t at) {
    struct thread *thread = thread_find(task->tid);
    if (task->pid == task->tid) {
        event_begin_task(EVENT_task_exit, at, 0, task->pid);
        event_send(STREAM_PROCESSES);
    }
    /* The main thread exits twice if another thread execs a setuid file. */
    if (thread && (thread->exited_at ? task->pid == task->tid : thread_exited(thread, at)))
        accounts_note_exit(thread->process);
}

static void on_name(const struct name_record *name, const struct record_origin *origin) {
    bool by_exec = name->header.misc & PERF_RECORD_MISC_COMM_EXEC;
    if (by_exec)
        awaits_binary[name->pid % RECENT_EXECS] = name->pid;
    struct thread *thread =
        options.tracks ? survey_thread(name->pid, name->tid, origin->time) : NULL;
    if (name->pid == name->tid)
        send_text(by_exec ? EVENT_task_exec : EVENT_task_name, origin->time, 0, name->pid,
                  name->name);
    if (thread && by_exec) {
        if (thread->exited_at) /* another thread has taken its number */
            thread->owner = thread->earlier_owner = perf_event_owner(origin->event);
        process_execed(thread->process, thread, origin->time);
    }
    if (thread)
        thread_rename(thread, name->name);
}

static void on_mmap(const struct mmap_record *map, uint64_t at) {
    uint32_t *recent = &awaits_binary[map->pid % RECENT_EXECS];
    if (*recent == map->pid && *map->path == '/' && map->path[1] != '/') { /* not a stack */
        *recent = 0;
        send_text(EVENT_task_binary, at, 0, map->pid, map->path);
    }
    struct process *process = process_find(map->pid);
    struct mapped_file mapped = {map->address, map->address + map->length, map->offset,
                                 map->path,    .build_id = map->build_id,  .at = at};
    if (map->header.misc & MISC_BUILD_ID)
        mapped.build_id_size = MIN(map->build_id_size, sizeof map->build_id);
    else
        mapped.inode = map->inode;
    if (!process)
        return;
    deferred_before_mapping(process, mapped.start, mapped.end);
    space_add(&process->space, map->tid, &mapped);
}

static void take_task(const struct perf_event_header *record, const struct record_origin *origin) {
    if (record->type == PERF_RECORD_LOST)
        lose(((const struct count_record *)record)->count);
    else if (thread_has_other_owner(origin->tid, perf_event_owner(origin->event), origin->time))
        return;
    else if (record->type == PERF_RECORD_FORK)
        on_fork((const void *)record, origin);
    else if (record->type == PERF_RECORD_EXIT)
        on_exit_record((const void *)record, origin->time);
    else if (record->type == PERF_RECORD_COMM)
        on_name((const void *)record, origin);
    else if (record->type == PERF_RECORD_MMAP2)
        on_mmap((const void *)record, origin->time);
}

static void take_exit(const struct perf_event_header *record, const struct record_origin *origin) {
    struct thread *thread = thread_find(origin->tid);
    if (record->type != PERF_RECORD_READ || !thread ||
        record->size != sizeof(struct count_record) + sizeof *origin)
        return;
    uint64_t ns = ((const struct count_record *)record)->count; /* on one CPU */
    if (ns <= origin->time - thread->process->born) /* else two writers have garbled it */
        thread->process->account.of_exited_threads += ns;
}

const struct ring_reader task_reader = {take_task, on_nearly_full}, exit_reader = {take_exit, NULL};
