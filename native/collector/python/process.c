#include "process.h"

#include <errno.h>
#include <stdlib.h>

#include "match.h"
#include "output/trace.h"

#define HURRIED_SAMPLES 4
#define MOST_CODES 8192
#define MOST_CODE_BYTES (64u << 20)
#define MOST_PATHS (4 * STACK_MAX_FRAMES)
/* Readings of deep stacks, and of many threads' states, are spaced out to bound their cost. */
#define PAUSE_PER_FRAME_NS 4000
#define PAUSE_PER_STATE_NS 100000

struct python_process {
    pid_t pid;
    struct interpreter interpreter;
    struct python python;
    bool is_described, is_announced, is_unknown, is_denied;

    struct codes codes;
    struct call_paths paths;
    uint64_t era;

    struct listed_state {
        uintptr_t state, anchor;
    } *states;
    size_t state_count, state_capacity;
    uint64_t next_listing;
};

/* One thread's stack, while it is being dealt with. */
struct job {
    struct python_process *process;
    struct python_thread *thread;
    const struct snapshot *snapshot;
    const struct trail *trail;
    struct code_source source;
    size_t loop_count;
};

static struct reading first, second;
static struct code_copy *codes[STACK_MAX_FRAMES];
static uint32_t loops[STACK_MAX_FRAMES];

static void forget_paths(struct python_process *process) {
    static uint64_t eras;
    paths_clear(&process->paths);
    codes_clear(&process->codes);
    process->era = ++eras;
}

void python_presence_deinit(struct python_presence *presence) {
    if (presence->process) {
        forget_paths(presence->process);
        free(presence->process->states);
        free(presence->process);
    }
    *presence = (struct python_presence){0};
}

void python_thread_deinit(struct python_thread *thread) {
    free(thread->plan);
}

struct python_process *python_process_of(struct python_presence *presence,
                                         const struct space *space, pid_t pid) {
    if (likely(presence->edition == space->edition))
        return presence->process;
    struct interpreter found = interpreter_find(space);
    const struct interpreter *old = presence->process ? &presence->process->interpreter : NULL;
    if (old && (old->file != found.file || old->bias != found.bias))
        python_presence_deinit(presence);
    if (found.file && !presence->process) {
        presence->process = allocate(sizeof *presence->process);
        presence->process->pid = pid;
        presence->process->interpreter = found;
        forget_paths(presence->process);
    }
    presence->edition = space->edition;
    return presence->process;
}

static void note_denial(struct python_process *process) {
    if (!process->is_denied)
        send_cpu_loss(now_ns(), process->pid, "python-denied", 0);
    process->is_denied = true;
}

static void describe(struct python_process *process, pid_t tid, bool is_running) {
    if (process->is_unknown || (process->is_described && process->is_announced >= is_running))
        return;
    struct python python;
    enum description result = interpreter_describe(&process->interpreter, tid, is_running, &python);
    process->is_announced |= is_running;
    process->is_unknown = is_running && result == DESCRIPTION_UNKNOWN;
    if (result == DESCRIBED) {
        process->python = python;
        process->is_described = true;
    } else if (result == DESCRIPTION_DENIED && is_running) {
        note_denial(process);
    }
}

const struct python *python_process_layout(struct python_process *process, pid_t tid) {
    describe(process, tid, false);
    return process->is_described ? &process->python : NULL;
}

/* The first frame from `from` on that is the interpreter's and holds an anchor, or else the last.
 */
static size_t holder_of(const struct job *job, uintptr_t anchor, size_t from) {
    const struct trail_frame *frames = job->trail->frames;
    while (from + 1 < job->trail->count &&
           (frames[from].object != job->process->interpreter.file->object ||
            anchor < frames[from].sp || anchor >= frames[from + 1].sp))
        from++;
    return from;
}

static bool is_on_stack(const struct job *job, uintptr_t anchor) {
    return holder_of(job, anchor, 0) + 1 < job->trail->count;
}

static bool list_state(uintptr_t state, void *context) {
    struct python_process *process = context;
    RESERVE(process->states, process->state_capacity, process->state_count + 1);
    process->states[process->state_count++] =
        (struct listed_state){state, reading_anchor(&second, &process->python, state)};
    return true;
}

static void list_states(const struct job *job) {
    struct python_process *process = job->process;
    process->state_count = second.fetches = 0;
    reading_begin(&second, job->snapshot->tid, NULL);
    python_each_thread(&process->python, &second.memory, list_state, process);
    uint64_t rest = reading_rest(&second);
    process->next_listing = now_ns() + MAX(rest, process->state_count * PAUSE_PER_STATE_NS);
}

/* A thread's state is known by where its frames are anchored, since a thread's numbers differ in
 * another namespace, and after a fork. One that is running may have gone deeper since its sample.
 */
static uintptr_t listed_state_of(const struct job *job) {
    const struct python_process *process = job->process;
    uintptr_t sp = job->trail->frames[0].sp, best = 0, least = UINTPTR_MAX;
    uintptr_t end = job->trail->frames[job->trail->count - 1].sp;
    for (size_t i = 0; i < process->state_count; i++) {
        uintptr_t anchor = process->states[i].anchor, rank = UINTPTR_MAX;
        if (anchor < sp && anchor && !job->snapshot->is_still)
            rank = UINTPTR_MAX / 2 + (sp - anchor) / 2;
        if ((end < sp || (anchor >= sp && anchor < end)) && is_on_stack(job, anchor))
            rank = (anchor - sp) / 2;
        if (rank < least)
            best = process->states[i].state, least = rank;
    }
    return best;
}

/* Returns whether those are this thread's frames. */
static bool try_state(const struct job *job, uintptr_t state) {
    if (!state)
        return false;
    reading_begin(&first, job->snapshot->tid, job->thread->plan);
    reading_take(&first, &job->process->python, state);
    for (size_t i = 0; i < first.count; i++) {
        if (i && first.frames[i].anchor == first.frames[i - 1].anchor)
            continue;
        if (is_on_stack(job, first.frames[i].anchor)) {
            job->thread->state = first.state;
            return true;
        }
        if (job->snapshot->is_still)
            break;
    }
    return false;
}

/* A process may put its memory out of reach at any time, as by changing its user. */
static bool may_read(const struct job *job) {
    uint8_t byte;
    errno = 0;
    if (read_memory(job->snapshot->tid, job->process->python.runtime, &byte, 1))
        return true;
    if (errno == EPERM || errno == EACCES)
        note_denial(job->process);
    return false;
}

static bool read_first(const struct job *job) {
    struct python_thread *thread = job->thread;
    if (try_state(job, thread->state) || try_state(job, listed_state_of(job)))
        return true;
    /* A wait is looked at only once. */
    if ((now_ns() < job->process->next_listing && !(job->snapshot->is_still && job->loop_count)) ||
        !may_read(job))
        return false;
    list_states(job);
    return try_state(job, listed_state_of(job));
}

static void keep_plan(struct python_thread *thread, const struct reading *reading) {
    thread->plan = thread->plan ? thread->plan : allocate(sizeof *thread->plan);
    reading_make_plan(reading, thread->plan);
}

/* How many of their outer frames two readings share. Only the last of those may have moved on. */
static size_t count_shared(void) {
    size_t shared = 0;
    while (shared < MIN(first.count, second.count) && first.end == second.end) {
        const struct python_frame *then = &first.frames[first.count - 1 - shared];
        const struct python_frame *now = &second.frames[second.count - 1 - shared];
        if (then->address != now->address || then->code != now->code || then->anchor != now->anchor)
            break;
        shared++;
        if (then->place != now->place)
            break;
    }
    return shared;
}

static void read_path(const struct job *job, uint64_t now) {
    struct python_process *process = job->process;
    struct python_thread *thread = job->thread;
    codes_begin_round(&process->codes);
    if (!read_first(job) || first.end == PYTHON_TORN)
        return;
    keep_plan(thread, &first);
    codes_find(&job->source, first.frames, first.count, codes);
    size_t depth = 0, confirmed = 0;
    struct call_path *path = paths_add(&process->paths, &process->python, first.frames, codes,
                                       first.count, first.end == PYTHON_CUT, &depth);
    for (unsigned trials = 0; path_needs_trial(path, trials); trials++) {
        reading_begin(&second, job->snapshot->tid, thread->plan);
        reading_take(&second, &process->python, thread->state);
        size_t shared = count_shared();
        path_note_trial(path, depth, shared);
        confirmed = MAX(confirmed, shared);
    }
    thread->latest = path_note_sighting(path, depth, confirmed, thread->read_at, now);
    thread->read_at = now;
    thread->next_read = now + first.count * PAUSE_PER_FRAME_NS;
}

static void read_running(const struct job *job) {
    struct python_thread *thread = job->thread;
    uint64_t now = now_ns();
    if (thread->read_at > job->snapshot->at || now < thread->next_read)
        return;
    first.fetches = second.fetches = 0; /* those were for other threads */
    read_path(job, now);
    uint64_t rested_at = now + reading_rest(&first) + reading_rest(&second);
    thread->next_read = MAX(thread->next_read, rested_at);
}

static void weave_still(const struct job *job, const struct reading *reading, struct stack *stack) {
    static struct weft weft;
    const struct python *python = &job->process->python;
    const struct trail_frame *frames = job->trail->frames;
    size_t count = reading ? reading->count : 0, placed = 0, holder = 0;
    weft_begin(&weft);
    codes_begin_round(&job->process->codes);
    if (count)
        codes_find(&job->source, reading->frames, count, codes);
    for (; placed < count; placed++) {
        const struct python_frame *frame = &reading->frames[placed];
        long instruction =
            codes[placed] ? code_instruction(python, codes[placed], frame) : PYTHON_ASTRAY;
        if ((holder = holder_of(job, frame->anchor, holder)) + 1 >= job->trail->count)
            break;
        if (instruction == PYTHON_ASTRAY) {
            weft_add_unread(&weft, frames[holder].index);
            stack_doubt(stack);
        } else if (instruction != PYTHON_NOT_BEGUN) {
            weft_add(&weft, code_location(python, codes[placed], instruction),
                     frames[holder].index);
        }
    }
    if (placed)
        job->thread->state = reading->state;
    if (!placed && job->loop_count)
        weft_add_unread(&weft, frames[*loops].index);
    if (placed ? placed < count || reading->end == PYTHON_TORN : job->loop_count) {
        job->thread->state = placed ? job->thread->state : 0;
        stack_doubt(stack);
    }
    weft.is_cut |= placed && placed == count && reading->end == PYTHON_CUT;
    weave(stack, &weft);
}

/* Returns whether the stack passes through the interpreter at all. */
static bool find_loops(struct job *job) {
    struct interpreter_file *file = job->process->interpreter.file;
    bool is_met = false;
    for (size_t i = 0; i < job->trail->count; i++) {
        is_met |= job->trail->frames[i].object == file->object;
        if (i + 1 < job->trail->count && interpreter_is_loop(file, &job->trail->frames[i]))
            loops[job->loop_count++] = i;
    }
    return is_met;
}

bool python_process_weave(struct python_process *process, struct python_thread *thread,
                          const struct snapshot *snapshot, const struct trail *trail,
                          struct stack *stack) {
    struct job job = {
        process, thread, snapshot, trail, {&process->codes, &process->python, snapshot->tid}, 0};
    if (!find_loops(&job) && !snapshot->is_other_abi)
        return true;
    describe(process, snapshot->tid, true);
    if (process->is_unknown || !trail->count || (process->is_denied && !process->is_described))
        return true;
    if (process->codes.count > MOST_CODES || process->codes.bytes > MOST_CODE_BYTES ||
        process->paths.count > MOST_PATHS)
        forget_paths(process);
    if (thread->era != process->era)
        *thread = (struct python_thread){thread->state, thread->plan, .era = process->era};
    if (snapshot->is_still || snapshot->reading) {
        const struct reading *reading = snapshot->reading;
        if (!reading && process->is_described && read_first(&job))
            keep_plan(thread, reading = &first);
        weave_still(&job, reading, stack);
        return true;
    }
    if (!job.loop_count)
        return true;
    if (process->is_described)
        read_running(&job);
    struct evidence evidence = {&job.source,    &process->paths, process->interpreter.file,
                                snapshot,       trail,           loops,
                                job.loop_count, thread->latest,  thread->read_at};
    enum match match = match_sample(&evidence, stack);
    if (match != MATCH_SOLE && process->is_described && !process->is_denied)
        thread->hurried_samples = HURRIED_SAMPLES;
    return match != MATCH_LATER;
}
