#include "scan.h"

#include "base/proc.h"
#include "base/sandbox.h"
#include "heap/heap.h"
#include "heap/thread.h"
#include "holders/holders.h"
#include "ignored.h"
#include "image/channel.h"
#include "live.h"
#include "lsan/rules.h"
#include "marker.h"
#include "roots.h"
#include "tally.h"
#include "unreached.h"
#include "unwind/full.h"
#include "world/memory.h"
#include "world/world.h"

#define STOP_ATTEMPTS 20
#define EXIT_FRAMES 8
#define VERDICTS_PER_RECORD 256
#define STACK_BYTES (64u << 10)

struct request {
    struct departure departure;
    struct registers registers; /* of the agent's last frame on the program's stack */
    uint32_t serial;
    enum cause cause;
};

struct scan {
    struct departure departure;
    struct registers registers;
    struct world world;
    struct stacks stacks;
    struct roots roots;
    struct range frame; /* of a fatal signal */
    bool may_miss_roots;
    uint32_t serial;
    struct marker marker;
    enum cause cause;
    bool is_judged;
    enum holders_moment moment;
    struct holders holders;
};

/* The frames of the agent and of exit lie over those that main left, and their unused slots still
 * hold its pointers. So the roots begin with the registers and the stack of the program's own call.
 */
static NOINLINE void find_program_frame(struct scan *scan) {
    const void *through = scan->departure.through;
    struct registers *registers = &scan->registers;
    struct unwinder unwinder;
    unwinder_init(&unwinder);
    unwinder.registers = *registers;
    struct range agent = object_range(object_agent());
    struct rule rule;
    while (range_has(agent, arch_code_address(unwinder.registers.pc)) &&
           unwinder_step(&unwinder, &rule))
        ;
    *registers = unwinder.registers;
    for (int i = 0; through && i < EXIT_FRAMES && unwinder_step(&unwinder, &rule); i++) {
        if (unwinder_has_left(&unwinder, through)) {
            *registers = unwinder.registers;
            break;
        }
    }
}

bool scan_would_cut_resize(void) {
    const struct thread *thread = LOAD(threads);
    while (thread && !PEEK(thread->moving))
        thread = thread->next;
    return thread;
}

/* In the middle of a realloc, the block's contents are in memory that no table knows. */
static enum cause stop_between_resizes(struct world *world, long thread_count) {
    if (own_thread && own_thread->moving)
        return CAUSE_BUSY_IN_ALLOCATOR;
    if (thread_count == 1)
        return CAUSE_NONE;
    STORE(heap_moves_paused, 1);
    for (int attempt = 0; attempt < STOP_ATTEMPTS; attempt++) {
        for (int round = 0; round < 500 && scan_would_cut_resize(); round++)
            sys_sleep_us(100);
        enum cause cause = world_stop(world, thread_count);
        if (cause || !scan_would_cut_resize())
            return cause;
        world_resume(world);
    }
    return CAUSE_BUSY_IN_ALLOCATOR;
}

static void mark_list(struct marker *marker, char *const *list) {
    marker_scan_word(marker, (uintptr_t)list);
    for (; list && memory_touch((uintptr_t)list) && *list; list++)
        marker_scan_word(marker, (uintptr_t)*list);
}

static void judge(void *context) {
    struct scan *scan = context;
    struct marker *marker = &scan->marker;
    ignored_scan(marker);
    if (!stacks_survey(&scan->stacks, marker)) {
        scan->cause = CAUSE_MEMORY_LIMIT;
        return;
    }
    marker_scan_words(marker, scan->frame);
    marker_scan_word(marker, (uintptr_t)scan->departure.path);
    mark_list(marker, scan->departure.argv);
    mark_list(marker, scan->departure.envp);
    scan->cause = roots_scan(&scan->roots);
    if (!scan->cause)
        scan->cause = unreached_judge(&scan->roots);
    if (!scan->cause && marker->out_of_time)
        scan->cause = CAUSE_SCAN_TIMEOUT;
    if (!scan->cause && marker->unreached && scan->may_miss_roots)
        scan->cause = CAUSE_BUSY_IN_ALLOCATOR;
    scan->is_judged = true;
    if (!scan->cause)
        holders_find(&scan->holders, &scan->roots, scan->moment);
}

uint32_t scan_next_serial(void) {
    static uint32_t serial;
    return FETCH_ADD(serial, 1) + 1;
}

static enum cause publish(uint32_t serial, const struct site_verdicts *sites, size_t count) {
    for (size_t done = 0, batch; done < count; done += batch) {
        batch = MIN(count - done, VERDICTS_PER_RECORD);
        struct verdicts_record *record =
            channel_claim(sizeof *record + batch * sizeof *sites, NULL);
        if (!record)
            return CAUSE_TABLE_FULL;
        record->scan = serial;
        record->count = batch;
        memcpy(record->sites, sites + done, batch * sizeof *sites);
        channel_commit(&record->header, RECORD_VERDICTS);
    }
    return CAUSE_NONE;
}

static enum cause scan_stopped(struct scan *scan, bool swapped) {
    struct marker *marker = &scan->marker;
    if (!marker_init(marker))
        return CAUSE_MEMORY_LIMIT;
    scan->stacks.world = &scan->world;
    scan->roots.marker = marker;
    scan->roots.stacks = &scan->stacks;
    enum cause cause = memory_guarded(judge, scan, swapped);
    cause = scan->is_judged ? CAUSE_NONE : cause;
    stacks_deinit(&scan->stacks);
    tally_marks(marker);
    ignored_restore(marker);
    if (!cause)
        cause =
            scan->cause ? scan->cause : publish(scan->serial, marker->tallies, marker->tally_count);
    if (!cause) {
        lsan_publish_rules(marker->tallies, marker->tally_count);
        holders_publish(&scan->holders, scan->serial);
    }
    holders_deinit(&scan->holders);
    marker_deinit(marker);
    return cause;
}

enum cause scan_world(uint32_t serial, const struct world *world, const uintptr_t *words,
                      size_t word_count, bool swapped, bool has_all_roots) {
    struct scan scan = {.world = *world,
                        .roots.words = {(uintptr_t)words, (uintptr_t)(words + word_count)},
                        .may_miss_roots = !has_all_roots,
                        .moment = HOLDERS_WHILE_LIVE,
                        .serial = serial};
    return scan_stopped(&scan, swapped);
}

static bool is_inherited(const struct block *block, void *unused) {
    (void)unused;
    return !image_owns(*block->tag >> SITE_SHIFT);
}

/* Under --memcheck it also examines the blocks that were freed or inherited. */
static bool has_work(void) {
    return heap_mode & HEAP_CHECKED || !blocks_each(EVERYWHERE, is_inherited, NULL);
}

static enum cause read_status(struct proc_status *status) {
    int error = proc_read_status(PROC_SELF "status", status);
    if (error)
        return proc_failure(error);
    if (!image_knows_its_filters(status->seccomp_filters))
        return CAUSE_SECCOMP;
    segment->final_rss = status->rss;
    segment->peak_rss = image->by_attach ? 0 : status->peak_rss; /* which may be from before it */
    return CAUSE_NONE;
}

/* For a world that this thread has stopped. */
static enum cause scan_own_world(struct scan *scan, bool swapped) {
    scan->roots.words = (struct range){(uintptr_t)scan->world.words,
                                       (uintptr_t)(scan->world.words + scan->world.word_count)};
    scan->roots.asks_kernel = true;
    return scan_stopped(scan, swapped);
}

static enum cause scan_blocks(const struct request *request) {
    struct proc_status status;
    enum cause cause = read_status(&status);
    if (cause)
        return cause;
    struct scan scan = {.departure = request->departure,
                        .registers = request->registers,
                        .moment = request->departure.argv ? HOLDERS_AT_EXEC : HOLDERS_AT_EXIT,
                        .serial = request->serial};
    find_program_frame(&scan);
    cause = stop_between_resizes(&scan.world, status.threads);
    scan.stacks.own = &scan.registers;
    if (!cause)
        cause = scan_own_world(&scan, status.swapped);
    world_resume(&scan.world);
    STORE(heap_moves_paused, 0);
    return cause;
}

static void serve(void *context) {
    struct request *request = context;
    if (has_work())
        request->cause = scan_blocks(request);
}

/* The caller may be a crash handler, with too little stack left for the scan and its faults. */
static enum cause scan_alone(struct departure departure) {
    static _Alignas(16) char stack[STACK_BYTES] SPARSE;
    static struct request request;
    request.departure = departure;
    request.serial = scan_next_serial();
    request.cause = CAUSE_NONE;
    arch_capture(&request.registers);
    arch_call_on(stack + sizeof stack, serve, &request);
    if (!request.cause)
        STORE(segment->scan, request.serial);
    return request.cause;
}

/* A signal that is ignored is dropped only while it is not blocked. Otherwise it would wake another
 * thread, and break off its call. Returns the mask to put back. */
static uint64_t block_signals_with_effect(void) {
    uint64_t harmless = SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH) |
                        SIGNAL_BIT(SIGCONT),
             blocked = ~0ull, before = SYS_MASK_UNCHANGED;
    static void *cache;
    const char *is_alone = next_function(&cache, "__libc_single_threaded"); /* from glibc 2.32 */
    if (is_alone && *is_alone && !image->has_lent_memory)
        return sys_block_signals();
    for (int signal = 1; signal < 32; signal++) {
        uintptr_t action[6] = {~0ul}; /* the handler comes first */
        SYS(rt_sigaction, signal, NULL, action, sizeof blocked);
        if (*action == (uintptr_t)SIG_IGN || (!*action && harmless & SIGNAL_BIT(signal)))
            blocked &= ~SIGNAL_BIT(signal);
    }
    SYS(rt_sigprocmask, SIG_BLOCK, &blocked, &before, sizeof blocked);
    return before;
}

static bool is_wanted(void) {
    return LOAD(image->ticket) != TICKET_OFF && !LOAD(segment->closed) && heap_mode != HEAP_SAMPLED;
}

static void note_outcome(enum cause cause, uint64_t began) {
    segment->scan_cause = cause && sandbox_active() ? CAUSE_SECCOMP : cause;
    segment->scan_ns = sys_now_ns() - began;
}

void scan_for_leaks(struct departure departure) {
    if (!image_is_mine() || !is_wanted())
        return;
    live_scan_reap(true); /* after an exec, its end would raise SIGCHLD */
    uint64_t mask = block_signals_with_effect(), began = sys_now_ns();
    /* A second thread that ends the process waits here, so as not to cut the first one's scan. */
    if (lock_take(&image->scan_lock, 60 * SECOND_NS)) {
        if (!LOAD(image->dying_thread)) { /* whose scan is the last */
            image->scanning = true;
            note_outcome(scan_alone(departure), began);
            image->scanning = false;
        }
        lock_release(&image->scan_lock);
    }
    sys_set_signal_mask(mask);
}

/* The calling thread is one of the stopped, since it too may have been anywhere. */
static enum cause scan_with(const struct world *others, const struct last_moment *moment,
                            uint32_t serial, bool swapped) {
    struct scan scan = {.world = *others, .frame = moment->frame, .serial = serial};
    struct stopped_thread alone;
    if (!others->threads)
        scan.world.threads = &alone;
    else if (others->count == others->capacity)
        return CAUSE_MEMORY_LIMIT;
    scan.world.threads[scan.world.count++] = moment->own;
    return scan_own_world(&scan, swapped);
}

static void scan_in_last_moment(const struct last_moment *moment, uint64_t began) {
    /* One that was made at an exit stands, as when the last flush raises SIGPIPE. */
    bool is_due = is_wanted() && !LOAD(segment->scan);
    bool scans = is_due && has_work();
    struct world world = {0};
    struct proc_status status = {0};
    enum cause cause = scans || moment->witness ? read_status(&status) : CAUSE_NONE;
    if (!cause && scans)
        cause = stop_between_resizes(&world, status.threads);
    if (moment->witness) {
        bool must_stop = scans ? cause == CAUSE_BUSY_IN_ALLOCATOR : !cause;
        enum cause unstopped = !must_stop            ? cause
                               : status.threads == 1 ? CAUSE_NONE
                                                     : world_stop(&world, status.threads);
        moment->witness(&world, unstopped, moment->context);
    }
    uint32_t serial = scan_next_serial();
    if (scans && !cause)
        cause = scan_with(&world, moment, serial, status.swapped);
    world_resume(&world);
    STORE(heap_moves_paused, 0);
    if (is_due)
        note_outcome(scans ? cause : CAUSE_NONE, began);
    if (is_due && !(scans && cause))
        STORE(segment->scan, serial);
}

void scan_at_signal(const struct last_moment *moment) {
    uint64_t began = sys_now_ns();
    if (!lock_take(&image->scan_lock, 60 * SECOND_NS)) {
        if (moment->witness)
            moment->witness(NULL, CAUSE_CANNOT_STOP_THREADS, moment->context);
        return;
    }
    image->scanning = true;
    scan_in_last_moment(moment, began);
    image->scanning = false;
    lock_release(&image->scan_lock);
}

void scan_retract(void) {
    STORE(segment->scan, 0);
    segment->scan_cause = sandbox_active() ? CAUSE_SECCOMP : CAUSE_NONE;
    segment->final_rss = 0;
}
