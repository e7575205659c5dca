#include "images.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "departed.h"
#include "inject/leaving.h"
#include "inject/scanning.h"
#include "notices.h"
#include "options.h"
#include "questions.h"
#include "totals.h"
#include "trace.h"
#include "tracing/drain.h"
#include "tracing/sources.h"
#include "tracing/streams.h"

/* Samples and totals come more rarely as an image ages, so that a recording grows with the
 * logarithm of its length, until these longest intervals are reached. */
#define SAMPLE_MIN_NS (10 * MILLISECOND_NS)
#define SAMPLE_MAX_NS (30 * SECOND_NS)
#define TOTALS_MIN_NS (500 * MILLISECOND_NS)
#define TOTALS_MAX_NS (600 * SECOND_NS)
#define TITLE_CHANGES 4

struct image {
    struct watch watch; /* on its pidfd, or -1 */
    struct image *next, **link;
    struct log log;
    struct notice_reader notices;
    struct written_totals written;
    struct scanning scanning;
    uint64_t start, next_sample, next_totals, rss;
    uint64_t title; /* a hash of argv[0], which servers overwrite to say what they are */
    int title_changes;
};

static struct image *images;

bool images_alive(void) {
    return images;
}

static bool has_exited(const struct image *image) {
    if (image->watch.fd >= 0)
        return poll(&(struct pollfd){image->watch.fd, POLLIN, 0}, 1, 0) > 0;
    return process_has_exited(image->log.pid);
}

static void send_memory(struct image *image, uint64_t at) {
    event_begin(EVENT_memory);
    PUT(uint64_t, at);
    PUT(uint32_t, image->log.image);
    PUT(uint64_t, log_live_bytes(&image->log));
    PUT(uint64_t, MAX((int64_t)PEEK(image->log.segment->mapped_bytes), 0));
    PUT(uint64_t, image->rss);
    event_send(STREAM_HEAP);
}

static void sample(struct image *image, uint64_t now) {
    char text[128], title[128] = "";
    unsigned long pages = 0;
    if (read_proc(image->log.pid, "statm", text, sizeof text) > 0)
        sscanf(text, "%*u %lu", &pages);
    if (image->title_changes < TITLE_CHANGES && now - image->start >= SAMPLE_MIN_NS)
        read_proc(image->log.pid, "cmdline", title, sizeof title);
    image->next_sample = now + MIN(MAX((now - image->start) / 16, SAMPLE_MIN_NS), SAMPLE_MAX_NS);
    if (!pages || LOAD(image->log.segment->leaving))
        return;
    image->rss = (uint64_t)pages * getpagesize();
    send_memory(image, now);

    uint64_t hash = hash_bytes(1, title, strlen(title));
    if (*title && hash != image->title) {
        image->title = hash;
        image->title_changes++;
        send_text(EVENT_task_title, now, image->log.image, image->notices.pid, title);
    }
}

static void finish_tracing(struct image *image, bool running) {
    struct log *log = &image->log;
    bool crashed = !running && !image->notices.status_known && !PEEK(log->segment->leaving);
    if (log->source && running)
        source_switch_off(log->source);
    if (log->source || (crashed && options.flight_bytes))
        drain_all_events();
    if (log->source)
        source_remove(log->source);
    if (crashed && options.flight_bytes)
        streams_snapshot();
    send_events_loss(log->image, log->pid, "too-many-tracepoints",
                     PEEK(log->segment->sites_refused));
    send_events_loss(log->image, log->pid, "lttng", PEEK(log->segment->has_lttng));
}

static void write_totals(struct image *image) {
    totals_write(&image->log, &image->written);
    if (image->log.source)
        source_write_totals(image->log.source);
}

static void finish(struct image *image, bool running) {
    struct log *log = &image->log;
    scanning_cancel(&image->scanning, log, running);
    __atomic_store_n(&log->segment->closed, 1, __ATOMIC_SEQ_CST);
    notices_drain(&image->notices, log->segment);
    uint32_t scan = LOAD(log->segment->scan); /* before the log, which holds its verdicts by then */
    log_drain(log, true);
    finish_tracing(image, running);
    totals_write(log, &image->written);
    uint32_t verdicts = scan ? verdicts_write(log, scan) : 0;

    const struct segment *segment = log->segment;
    uint64_t now = now_ns();
    image->rss = segment->final_rss ? segment->final_rss : image->rss;
    send_memory(image, now);
    event_begin_task(EVENT_image_end, now, log->image, log->pid);
    PUT(uint8_t, running);
    PUT(uint8_t, scan != 0);
    put_string(cause_name(PEEK(segment->heap_cause)));
    put_string(cause_name(PEEK(segment->blind_cause)));
    put_string(cause_name(PEEK(segment->scan_cause)));
    PUT(uint64_t, segment->dropped);
    PUT(uint64_t, segment->scan_ns);
    PUT(uint32_t, verdicts);
    event_send(STREAM_HEAP);

    if (image->watch.fd >= 0)
        close(image->watch.fd);
    if ((*image->link = image->next))
        image->next->link = image->link;
    log_deinit(log);
    totals_deinit(&image->written);
    free(image);
}

static void on_exit_seen(struct watch *watch, uint32_t events) {
    (void)events;
    struct image *image = (struct image *)watch;
    notices_drain(&image->notices, image->log.segment);
    if (!image->notices.status_known && watch->fd >= 0) {
        loop_unwatch(watch);
        departed_add(image->log.pid, watch->fd);
        watch->fd = -1;
    }
    finish(image, false);
}

static void send_start(struct image *image, const struct image_record *record) {
    const char *fields[3], *at = record->text, *end = at + record->length;
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        fields[i] = at;
        at = MIN(at + strlen(at) + 1, end);
    }
    image->title = hash_bytes(1, at, strnlen(at, 127));
    if (*fields[1])
        image->log.exe = copy_string(fields[1]);
    event_begin_task(EVENT_image_start, record->time_ns, image->log.image, image->log.pid);
    PUT(int32_t, record->pid);
    PUT(int32_t, record->parent_pid);
    PUT(uint8_t, MIN(record->origin, IMAGE_BY_ATTACH));
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        put_string(fields[i]);
    put_fields(at, end);
    event_send(STREAM_PROCESSES);
    event_send(STREAM_SPARE);
}

/* It was reaped before we heard of it. From Linux 6.16 its connection still gives a pidfd. */
static void finish_reaped(struct image *image, int connection) {
    enum { PEER_PIDFD = 77 }; /* SO_PEERPIDFD, which older headers lack */
    int pidfd;
    socklen_t size = sizeof pidfd;
    notices_drain(&image->notices, image->log.segment);
    if (!image->notices.status_known &&
        !getsockopt(connection, SOL_SOCKET, PEER_PIDFD, &pidfd, &size))
        departed_add(image->log.pid, pidfd);
    finish(image, false);
}

void images_add(int connection, pid_t pid, int segment_fd, int exe_fd) {
    static uint32_t last_id;
    struct image *image = allocate(sizeof *image);
    bool mapped = log_init(&image->log, segment_fd);
    struct image_record *record = mapped ? log_read_image(&image->log) : NULL;
    if (!record) {
        if (mapped)
            log_deinit(&image->log);
        close(exe_fd);
        free(image);
        return;
    }
    image->watch = (struct watch){-1, on_exit_seen};
    for (struct image *earlier = images; earlier; earlier = earlier->next) {
        if (earlier->log.pid != pid)
            continue;
        if (earlier->watch.fd >= 0 && record->origin == IMAGE_BY_EXEC) { /* so the same pidfd */
            loop_unwatch(&earlier->watch);
            image->watch.fd = earlier->watch.fd;
            earlier->watch.fd = -1;
        }
        finish(earlier, false);
        break;
    }
    image->log.image = image->notices.image = ++last_id;
    image->log.pid = pid;
    leaving_note(pid);
    image->log.exe_fd = exe_fd;
    if (sources_rules_changed())
        POKE(image->log.segment->rules_changed, true);
    image->notices.pid = record->pid;
    image->start = now_ns();
    image->next_sample = image->start + SAMPLE_MIN_NS / 4;
    image->next_totals = image->start + TOTALS_MIN_NS;
    if ((image->next = images))
        images->link = &image->next;
    *(image->link = &images) = image;
    send_start(image, record);
    free(record);

    if (image->watch.fd < 0)
        image->watch.fd = open_pidfd(pid);
    if (image->watch.fd >= 0)
        loop_watch(&image->watch);
    else if (errno == ESRCH)
        finish_reaped(image, connection);
}

bool images_poll(void) {
    uint64_t now = now_ns();
    bool news = false;
    for (struct image *image = images, *next; image; image = next) {
        next = image->next;
        if (image->watch.fd < 0 && has_exited(image)) {
            finish(image, false);
            continue;
        }
        news |= notices_drain(&image->notices, image->log.segment);
        log_drain(&image->log, false);
        scanning_poll(&image->scanning, &image->log);
        questions_poll(&image->log);
        if (now >= image->next_sample)
            sample(image, now);
        totals_poll(&image->log, &image->written, now - image->start);
        if (now >= image->next_totals) {
            write_totals(image);
            image->next_totals = now + MIN(3 * (now - image->start), TOTALS_MAX_NS);
        }
    }
    departed_poll(false);
    return news;
}

void images_write_totals(void) {
    for (struct image *image = images; image; image = image->next)
        write_totals(image);
}

void images_refresh(void) {
    for (struct image *image = images; image; image = image->next) {
        sample(image, now_ns());
        image->written.next_age = 0;
        totals_poll(&image->log, &image->written, now_ns() - image->start);
    }
}

void images_scan(void) {
    scanning_begin_summary();
    for (struct image *image = images; image; image = image->next) {
        const struct segment *segment = image->log.segment;
        if (!PEEK(segment->heap_cause) && !PEEK(segment->scan) && !has_exited(image))
            scanning_request(&image->scanning);
    }
}

void images_note_rules_changed(void) {
    for (struct image *image = images; image; image = image->next)
        POKE(image->log.segment->rules_changed, true);
}

void images_finish_all(void) {
    while (images) {
        if (has_exited(images))
            on_exit_seen(&images->watch, 0);
        else
            finish(images, true);
    }
}
