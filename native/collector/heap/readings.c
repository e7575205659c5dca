#include "readings.h"

#include <string.h>

#include "base/chunk.h"
#include "mistakes.h"
#include "output/trace.h"
#include "sites.h"
#include "tracing/sources.h"

/* Samples and totals come more rarely as an image ages, so that a recording grows with the
 * logarithm of its length, until these longest intervals are reached. */
#define SAMPLE_MIN_NS (10 * MILLISECOND_NS)
#define SAMPLE_MAX_NS (30 * SECOND_NS)
#define TOTALS_MIN_NS (500 * MILLISECOND_NS)
#define TOTALS_MAX_NS (600 * SECOND_NS)
#define IDLE_RSS_NS (20 * SECOND_NS)
#define TITLE_CHANGES 4
#define TITLE_BYTES 128
#define SITE_CHECK_NS_PER_COUNTER 8000
/* A sample, the head of the totals, and that of their packet. */
#define MOVE_OVERHEAD_BYTES 164

static uint64_t hash_title(const char *title) {
    return hash_bytes(1, title, strnlen(title, TITLE_BYTES - 1));
}

void readings_init(struct readings *readings, pid_t pid, const char *title) {
    uint64_t now = now_ns();
    *readings = (struct readings){.start = now,
                                  .next_sample = now + SAMPLE_MIN_NS / 4,
                                  .next_totals = now + TOTALS_MIN_NS,
                                  .next_check = now + TOTALS_MIN_NS + MOVES_CHECK_NS,
                                  .title = hash_title(title)};
    if (clock_getcpuclockid(pid, &readings->clock))
        readings->clock = CLOCK_MONOTONIC;
}

void readings_deinit(struct readings *readings) {
    totals_deinit(&readings->written);
}

uint64_t readings_activity(const struct readings *readings) {
    struct timespec ran;
    return clock_gettime(readings->clock, &ran) ? now_ns()
                                                : ran.tv_sec * SECOND_NS + ran.tv_nsec + 1;
}

static void read_clock(struct readings *readings) {
    uint64_t before = readings->ran_ns;
    readings->ran_ns = readings_activity(readings);
    readings->is_idle = readings->ran_ns == before;
}

static uint64_t mapped_bytes(const struct log *log) {
    return MAX((int64_t)PEEK(log->segment->mapped_bytes), 0);
}

static uint64_t peak_bytes(const struct log *log) {
    return MAX(PEEK(log->segment->peak_bytes), 0);
}

void readings_write_sample(struct readings *readings, const struct log *log, uint64_t at) {
    uint64_t *written = readings->moves.written;
    event_begin(EVENT_memory);
    PUT(uint64_t, readings->sampled_at = at);
    PUT(uint32_t, log->image);
    PUT(uint64_t, written[SAMPLE_HEAP] = log_live_bytes(log));
    PUT(uint64_t, written[SAMPLE_MAPPED] = mapped_bytes(log));
    PUT(uint64_t, written[SAMPLE_RSS] = readings->rss);
    bool is_split = readings->rss == readings->resident.bytes;
    PUT(uint64_t, is_split ? readings->resident.shared_bytes : 0);
    PUT(uint64_t, is_split ? readings->resident.file_bytes : 0);
    PUT(uint64_t, peak_bytes(log));
    event_send(STREAM_HEAP);
}

/* Call before the sites are summed, so that what moves meanwhile is noticed next time. */
static void note_sites_written(struct readings *readings, const struct log *log) {
    readings->moves.written[SITES_LIVE] = log_live_bytes(log);
    readings->moves.written[SITES_PEAK] = peak_bytes(log);
    readings->moves.written[SITES_MAPPED] = mapped_bytes(log);
}

void readings_write_totals(struct readings *readings, struct log *log) {
    note_sites_written(readings, log);
    totals_write(log, &readings->written);
    if (log->source)
        source_write_totals(log->source);
}

/* Returns false if /proc no longer describes this image. */
static bool read_rss(struct readings *readings, const struct log *log) {
    if (!resident_read(&readings->resident, log))
        return false;
    readings->rss = readings->resident.bytes;
    readings->rss_at = now_ns();
    readings->ran_ns_at_rss = readings->ran_ns;
    return true;
}

static void look_at_title(struct readings *readings, const struct log *log, uint64_t now) {
    char title[TITLE_BYTES];
    if (readings->title_changes == TITLE_CHANGES || now - readings->start < SAMPLE_MIN_NS ||
        readings->ran_ns_at_title == readings->ran_ns)
        return;
    readings->ran_ns_at_title = readings->ran_ns;
    read_proc(log->pid, "cmdline", title, sizeof title);
    if (*title && hash_title(title) != readings->title && !LOAD(log->segment->leaving)) {
        readings->title = hash_title(title);
        readings->title_changes++;
        send_text(EVENT_task_title, now, log->image, log->notices.pid, title);
    }
}

static void sample(struct readings *readings, const struct log *log, uint64_t now) {
    uint64_t age = MIN(now - readings->start, rotation.period_ns);
    uint64_t wait = MIN(MAX(age / 16, SAMPLE_MIN_NS), SAMPLE_MAX_NS);
    readings->next_sample = now + wait;
    /* In the long run, the kernel may take pages from an idle process too. */
    bool is_known =
        readings->ran_ns_at_rss == readings->ran_ns && now < readings->rss_at + IDLE_RSS_NS;
    if (!is_known && !read_rss(readings, log))
        return;
    readings_write_sample(readings, log, now);
    resident_write_shared(&readings->resident, log, now);
    look_at_title(readings, log, now);
}

/* Memory may pass from one site to another, and leave the sum as it was. */
static uint64_t largest_site_move(struct readings *readings, struct log *log, uint64_t now) {
    if (readings->ran_ns_at_sites == readings->ran_ns || now < readings->next_site_check)
        return 0;
    readings->ran_ns_at_sites = readings->ran_ns;
    readings->next_site_check = now + totals_counters(log) * SITE_CHECK_NS_PER_COUNTER;
    return totals_largest_move(log, &readings->written);
}

static bool write_large_move(struct readings *readings, struct log *log, uint64_t now) {
    struct moves *moves = &readings->moves;
    readings->next_check = now + MOVES_CHECK_NS;
    if (readings->ran_ns != readings->ran_ns_at_rss)
        read_rss(readings, log);
    uint64_t live = log_live_bytes(log), mapped = mapped_bytes(log), at_a_site;
    struct move move = moves_measure(
        moves, (uint64_t[FIGURES]){live, peak_bytes(log), mapped, live, mapped, readings->rss});
    if (!move.is_new_high && (!move.bytes || moves->withheld) &&
        (at_a_site = largest_site_move(readings, log, now)) >= moves_threshold(live))
        move.bytes = MAX(move.bytes, at_a_site);
    if (!move.bytes)
        return false;

    bool was_behind = moves->withheld;
    if (moves_admit(moves, move, now)) {
        note_sites_written(readings, log);
        size_t size = totals_write_moves(log, &readings->written, moves_threshold(live) / 2);
        if (readings->sampled_at != now) /* readers take two samples for two moments */
            readings_write_sample(readings, log, now);
        moves_pay(moves, move, size + MOVE_OVERHEAD_BYTES, now);
        return true;
    }
    if (moves->withheld && !was_behind) {
        event_begin(EVENT_heap_behind);
        PUT(uint64_t, now - MOVES_CHECK_NS);
        PUT(uint32_t, log->image);
        event_send(STREAM_HEAP);
    }
    return false;
}

bool readings_poll(struct readings *readings, struct log *log, uint64_t now) {
    if (now >= MIN(readings->next_sample, readings->next_check))
        read_clock(readings);
    if (now >= readings->next_sample)
        sample(readings, log, now);
    totals_poll(log, &readings->written, now - readings->start);
    bool has_moved = false;
    if (now >= readings->next_totals) {
        const uint64_t *written = readings->moves.written;
        uint64_t before = written[SITES_PEAK] + written[SITES_MAPPED];
        readings_write_totals(readings, log);
        has_moved = written[SITES_PEAK] + written[SITES_MAPPED] >= before + LEAST_MOVE_BYTES;
        readings->next_totals = now + MIN(3 * (now - readings->start), TOTALS_MAX_NS);
    }
    return (now >= readings->next_check && write_large_move(readings, log, now)) || has_moved;
}

void readings_refresh(struct readings *readings, struct log *log) {
    readings->ran_ns_at_rss = readings->written.next_age = 0;
    read_clock(readings);
    sample(readings, log, now_ns());
    totals_poll(log, &readings->written, now_ns() - readings->start);
}

void readings_end_chunk(struct readings *readings, struct log *log) {
    totals_end_chunk(log, &readings->written);
    mistakes_end_chunk(log);
    if (log->source)
        source_end_chunk(log->source);
    readings_write_sample(readings, log, now_ns());
}

void readings_begin_chunk(struct readings *readings, struct log *log) {
    log->coverage_digest = readings->moves.withheld = 0;
    sites_begin_chunk(log);
    readings_write_totals(readings, log);
    readings_write_sample(readings, log, now_ns());
}
