#include "scanning.h"

#include "heap/totals.h"
#include "inject/agent_file.h"
#include "inject/kernel_roots.h"
#include "inject/knock.h"
#include "output/trace.h"
#include "records.h"
#include "segments/notices.h"

/* Each copy may come to need as much memory as its process writes meanwhile. */
#define COPIES_AT_ONCE 2
#define PATIENCE_NS (3 * SECOND_NS)
#define TRIES_BEFORE_INSISTING 10
#define ALIVE_CHECK_NS SECOND_NS

struct scan_summary scan_summary;
static uint64_t own_token;
static unsigned copies;

void scanning_init(uint64_t token) {
    own_token = token;
}

static void change_state(struct scanning *scanning, int state) {
    copies += (state >= SCAN_RUNNING) - (scanning->state >= SCAN_RUNNING);
    scan_summary.under_way += (state != SCAN_IDLE) - (scanning->state != SCAN_IDLE);
    scanning->state = state;
    scanning->since = scanning->next_knock = now_ns();
}

void scanning_begin_summary(void) {
    if (!scan_summary.under_way)
        scan_summary = (struct scan_summary){0};
}

void scanning_request(struct scanning *scanning) {
    if (scanning->state == SCAN_IDLE) {
        *scanning = (struct scanning){.at = now_ns()};
        change_state(scanning, SCAN_WANTED);
    }
}

static void send_scan(const struct scanning *scanning, struct log *log, enum cause cause,
                      uint64_t scan_ns) {
    uint32_t verdicts = cause ? 0 : verdicts_write(log, scanning->serial);
    event_begin_task(EVENT_heap_scan, scanning->at, log->image, log->pid);
    put_string(cause_name(cause));
    PUT(uint64_t, scanning->pause_ns);
    PUT(uint64_t, scan_ns);
    PUT(uint32_t, verdicts);
    event_send(STREAM_HEAP);
    ++*(cause ? &scan_summary.failed : &scan_summary.scanned);
    scan_summary.longest_pause_ns = MAX(scan_summary.longest_pause_ns, scanning->pause_ns);
    scan_summary.longest_scan_ns = MAX(scan_summary.longest_scan_ns, scan_ns);
}

void scanning_cancel(struct scanning *scanning, struct log *log, bool runs_on) {
    if (runs_on && (scanning->state == SCAN_WANTED || scanning->state == SCAN_RUNNING))
        send_scan(scanning, log, CAUSE_SCAN_KILLED, 0);
    change_state(scanning, SCAN_IDLE);
}

static enum cause open_visit(struct visit *visit, pid_t pid) {
    enum cause cause = visit_init(visit, pid);
    if (!cause && !visit->door.entry && agent_file_is_foreign(&visit->hold))
        return CAUSE_NOT_PORTED;
    if (cause || visit->door.token != own_token)
        return cause ? cause : CAUSE_GONE;
    visit_count_filters(visit);
    return visit->filters.is_strict ? CAUSE_SECCOMP : CAUSE_NONE;
}

struct errand {
    struct visit visit;
    struct door_call call;
    struct kernel_roots roots;
    uint64_t stopped_at;
};

static enum cause call_scan(void *context) {
    struct errand *errand = context;
    struct visit *visit = &errand->visit;
    struct kernel_roots *roots = &errand->roots;
    errand->stopped_at = now_ns();
    filters_read(&visit->filters, &visit->hold);
    kernel_roots_read(roots, &visit->hold);
    errand->call.payload_bytes = roots->word_count * sizeof *roots->words;
    errand->call.may_copy = roots->may_copy;
    errand->call.unforked_count = roots->unforked_count;
    return knock(visit, &errand->call, roots->words);
}

static enum cause start(struct scanning *scanning, pid_t pid, struct door_call *answer) {
    struct errand errand = {.call = {.command = DOOR_SCAN,
                                     .insists = scanning->tries >= TRIES_BEFORE_INSISTING,
                                     .saves_all = scanning->saves_all}};
    struct visit *visit = &errand.visit;
    enum cause cause = open_visit(visit, pid);
    if (!cause) {
        kernel_roots_init(&errand.roots, visit->hold.live, visit->door.wiped_page);
        cause = hold_during(&visit->hold, call_scan, &errand);
    }
    visit_deinit(visit);
    kernel_roots_deinit(&errand.roots);
    scanning->tries += errand.stopped_at != 0;
    scanning->at = errand.stopped_at ? errand.stopped_at : now_ns();
    scanning->pause_ns = MAX(scanning->pause_ns, visit->hold.longest_ns);
    *answer = errand.call;
    return cause;
}

static enum cause call_reap(void *context) {
    struct errand *errand = context;
    filters_read(&errand->visit.filters, &errand->visit.hold);
    return knock(&errand->visit, &errand->call, NULL);
}

/* Returns whether the copy is still there, and may yet be reaped. */
static bool try_to_reap(pid_t pid) {
    struct errand errand = {.call.command = DOOR_REAP};
    enum cause cause = open_visit(&errand.visit, pid);
    if (!cause)
        cause = hold_during(&errand.visit.hold, call_reap, &errand);
    visit_deinit(&errand.visit);
    return cause ? cause == TRY_AGAIN || cause == CAUSE_UNRESPONSIVE : errand.call.has_copy;
}

static void begin(struct scanning *scanning, struct log *log) {
    struct door_call call;
    if (copies >= COPIES_AT_ONCE) {
        scanning->since = now_ns();
        return;
    }
    enum cause cause = start(scanning, log->pid, &call);
    if ((cause == TRY_AGAIN || cause == CAUSE_UNRESPONSIVE) &&
        now_ns() - scanning->since < PATIENCE_NS)
        return;
    if (cause && cause != CAUSE_GONE && cause != CAUSE_SKIPPED)
        send_scan(scanning, log, cause == TRY_AGAIN ? CAUSE_UNRESPONSIVE : cause, 0);
    change_state(scanning, cause ? SCAN_IDLE : SCAN_RUNNING);
    scanning->serial = call.scan;
    scanning->has_copy = call.has_copy;
    scanning->next_knock += ALIVE_CHECK_NS;
}

static void await_verdicts(struct scanning *scanning, struct log *log) {
    uint64_t now = now_ns();
    if (LOAD(log->segment->live_scan) != scanning->serial && now >= scanning->next_knock) {
        scanning->has_copy = scanning->has_copy && try_to_reap(log->pid);
        scanning->next_knock =
            now + MAX(ALIVE_CHECK_NS, now - scanning->since); /* each is a pause */
    }
    if (LOAD(log->segment->live_scan) == scanning->serial) {
        records_drain(log, false);
        /* A record that a thread is still writing may lie before the verdicts. */
        bool has_all = log->next >= PEEK(log->segment->live_scan_end);
        scanning->since = scanning->has_ended ? scanning->since : now;
        scanning->has_ended = true;
        if (!has_all && now - scanning->since < PATIENCE_NS)
            return;
        enum cause cause = has_all ? PEEK(log->segment->live_scan_cause) : CAUSE_UNRESPONSIVE;
        if (cause == CAUSE_BUSY_IN_ALLOCATOR && !scanning->saves_all) {
            scanning->saves_all = true;
            scanning->has_ended = false;
            change_state(scanning, SCAN_WANTED); /* which also reaps the copy */
            return;
        }
        send_scan(scanning, log, cause, PEEK(log->segment->live_scan_ns));
        change_state(scanning, scanning->has_copy ? SCAN_REAPING : SCAN_IDLE);
    } else if (!scanning->has_copy) {
        send_scan(scanning, log, CAUSE_SCAN_KILLED, 0);
        change_state(scanning, SCAN_IDLE);
    }
}

void scanning_poll(struct scanning *scanning, struct log *log) {
    uint64_t now = now_ns();
    if (scanning->state == SCAN_WANTED)
        begin(scanning, log);
    if (scanning->state == SCAN_RUNNING) {
        await_verdicts(scanning, log);
    } else if (scanning->state == SCAN_REAPING && now >= scanning->next_knock) {
        if (try_to_reap(log->pid) && now - scanning->since < 10 * PATIENCE_NS)
            scanning->next_knock = now + (now - scanning->since);
        else
            change_state(scanning, SCAN_IDLE);
    }
}
