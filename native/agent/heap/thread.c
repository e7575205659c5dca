#include "thread.h"

#include "base/arena.h"
#include "base/deep.h"
#include "image/channel.h"
#include "python_sites.h"

#define DEEPEST_NESTING 8
/* With fewer states than this, it is not worth a system call to look for dead owners. */
#define FEW_THREADS 32

__thread struct thread *own_thread __attribute__((tls_model("initial-exec")));
struct thread *threads;
uint32_t thread_count;

void threads_begin_image(void) {
    threads = NULL;
    thread_count = 0;
}

/* A vfork child may take a state for the thread that it borrows. Its own id is soon gone, and
 * the state would then look abandoned. */
static int owner_id(void) {
    return SYS(getpid) == image->pid ? SYS(gettid) : 0;
}

static bool claim(struct thread *thread, int owner, int tid) {
    return thread->pointer && PEEK(thread->ticket) != TICKET_BUSY &&
           SWAP_IF(thread->tid, owner, tid);
}

/* A thread whose descriptor was where ours is must be gone. glibc reuses stacks, so this finds a
 * state for most new threads; for the others, ask the kernel about a few in turn. */
static struct thread *find_orphan(int tid) {
    static struct thread *cursor;
    for (struct thread *thread = LOAD(threads); thread; thread = thread->next) {
        int owner = LOAD(thread->tid);
        if (LOAD(thread->pointer) == arch_thread_pointer() && owner >= 0 &&
            claim(thread, owner, -1))
            return thread;
    }
    for (int tries = 0; tid > 0 && tries < 4 && LOAD(thread_count) > FEW_THREADS; tries++) {
        struct thread *thread = LOAD(cursor);
        if (!thread || thread->home != image->ticket)
            thread = LOAD(threads);
        STORE(cursor, thread->next);
        int owner = LOAD(thread->tid);
        if (owner > 0 && SYS(tgkill, image->pid, owner, 0) == -ESRCH && claim(thread, owner, -1))
            return thread;
    }
    return NULL;
}

static struct thread *take_state(bool for_handler) {
    int tid = owner_id();
    struct thread *thread = for_handler ? NULL : find_orphan(tid);
    if (!thread) {
        if (!(thread = arena_take(sizeof *thread)) || !walker_init(&thread->walker))
            return NULL;
        thread->ticket = TICKET_NEW;
    }
    /* The owner changes last, so that nobody sees it beside the old thread pointer. */
    STORE(thread->pointer, for_handler ? 0 : arch_thread_pointer());
    STORE(thread->tid, tid);
    for (struct thread *state = thread; state; state = state->nested) {
        state->last_block = 0;
        memos_forget(&state->memos);
        python_sites_forget(state);
        walker_adopt(&state->walker);
    }
    return thread;
}

/* A state that came through a fork keeps its unwind rules and nothing else. */
static bool join_image(struct thread *thread) {
    struct thread_record *record = channel_claim(sizeof *record, NULL);
    if (!record)
        return false;
    channel_commit(&record->header, RECORD_THREAD);
    thread->pending = &record->pending_bytes;
    thread->coverage = &record->coverage;
    thread->headroom = thread->last_block = 0;
    thread->cell_capacity = thread->spare_count = thread->batch = 0;
    thread->cells = NULL;
    memos_forget(&thread->memos);
    thread->tid = owner_id();
    thread->ticket = thread->home = image->ticket;
    do
        thread->next = LOAD(threads);
    while (!SWAP_IF(threads, thread->next, thread));
    FETCH_ADD(thread_count, 1);
    return true;
}

struct preparation {
    struct thread **place;
    struct thread *thread;
};

static void prepare(void *context) {
    struct preparation *preparation = context;
    struct thread **place = preparation->place;
    struct thread *thread = *place ? *place : (*place = take_state(place != &own_thread));
    bool is_ready = thread && (thread->ticket == LOAD(image->ticket) || join_image(thread));
    preparation->thread = is_ready ? thread : NULL;
}

struct thread *thread_enter_slowly(void) {
    if (!image_begin() || LOAD(image->ticket) == TICKET_OFF) {
        POKE(image->missed_calls, true);
        return NULL;
    }
    struct thread **place = &own_thread;
    int depth = 0;
    for (; *place && (*place)->ticket == TICKET_BUSY; depth++)
        place = &(*place)->nested;
    if (depth == DEEPEST_NESTING) { /* handlers that never returned have left them all busy */
        place = &own_thread;
        *place = NULL;
    }
    struct thread *thread = *place;
    if (!thread || thread->ticket != image->ticket) {
        struct preparation preparation = {place, NULL};
        deep_call(prepare, &preparation);
        thread = preparation.thread;
    }
    if (!thread) {
        channel_count_dropped();
        return NULL;
    }
    POKE(thread->ticket, TICKET_BUSY);
    SIGNAL_FENCE();
    return thread;
}
