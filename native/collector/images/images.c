#include "images.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/options.h"
#include "drain.h"
#include "heap/blocks.h"
#include "heap/readings.h"
#include "inject/leaving.h"
#include "output/binaries.h"
#include "output/ledger.h"
#include "output/trace.h"
#include "questions.h"
#include "records.h"
#include "scanning.h"
#include "segments/annex.h"
#include "tracing/sources.h"
#include "tracing/streams.h"
#include "tree/departed.h"
#include "unwind/offered.h"

#define COLLECTOR_FULL "collector-full"
#define PID_BUCKETS 4096
/* So many keep their executable open even when perf events have taken most descriptors. */
#define FEW_IMAGES 32
/* The more images there are, the less often an idle one is looked at, or one without a pidfd is
 * checked for its exit. Up to a few dozen, that is at every poll. */
#define REST_NS_PER_IMAGE 200000ull

struct image {
    struct watch watch;   /* on its pidfd, or -1 */
    uint64_t rests_until; /* beside `next`, so that passing over it touches one cache line */
    struct image *next, **link, *next_in_bucket;
    struct log log;
    struct readings readings;
    struct scanning scanning;
    uint64_t began; /* by its own word */
    uint64_t next_exit_check, activity_at_exit_check;
    off_t room;     /* its offset in the annex, or 0 */
    bool came_bare; /* without descriptors, by a long queue */
};

static struct image *images, *buckets[PID_BUCKETS];
static size_t image_count;

bool images_alive(void) {
    return images;
}

static struct image **place_of(pid_t pid) {
    struct image **place = &buckets[(uint32_t)pid % PID_BUCKETS];
    while (*place && (*place)->log.pid != pid)
        place = &(*place)->next_in_bucket;
    return place;
}

static void find_in_heap(pid_t pid, pid_t tid, uint64_t address, struct heap_place *place) {
    const struct image *image = *place_of(pid);
    if (image)
        blocks_locate(&image->log, tid, address, place);
}

static uint64_t rest_ns(void) {
    return MIN(image_count * REST_NS_PER_IMAGE, MOVES_CHECK_NS);
}

static bool has_exited(const struct image *image) {
    if (image->watch.fd >= 0)
        return poll(&(struct pollfd){image->watch.fd, POLLIN, 0}, 1, 0) > 0;
    return process_has_exited(image->log.pid);
}

static bool has_exited_unwatched(struct image *image, uint64_t now) {
    if (image->watch.fd >= 0 || now < image->next_exit_check)
        return false;
    image->next_exit_check = now + rest_ns();
    uint64_t before = image->activity_at_exit_check;
    image->activity_at_exit_check = readings_activity(&image->readings);
    return image->activity_at_exit_check != before && has_exited(image);
}

static bool drain(struct log *log, bool writers_gone) {
    bool news = notices_drain(&log->notices, log->segment);
    records_drain(log, writers_gone);
    return news;
}

static void send_tracing_losses(const struct log *log) {
    send_events_loss(log->image, log->pid, "too-many-tracepoints",
                     PEEK(log->segment->sites_refused));
    send_events_loss(log->image, log->pid, "lttng", PEEK(log->segment->has_lttng));
}

static void finish_tracing(struct image *image, bool running) {
    struct log *log = &image->log;
    bool crashed = !running && !log->notices.status_known && !PEEK(log->segment->leaving);
    if (log->source && running)
        source_switch_off(log->source);
    if (log->source || (crashed && options.flight_bytes))
        drain_all_events();
    if (log->source)
        source_remove(log->source);
    if (crashed && options.flight_bytes)
        streams_snapshot();
    send_tracing_losses(log);
}

static void send_end(const struct log *log, uint64_t at, bool running, bool scanned,
                     uint32_t verdicts) {
    const struct segment *segment = log->segment;
    event_begin_task(EVENT_image_end, at, log->image, log->pid);
    PUT(uint8_t, running);
    PUT(uint8_t, scanned);
    put_string(log->is_out_of_reach ? COLLECTOR_FULL : cause_name(PEEK(segment->heap_cause)));
    put_string(cause_name(PEEK(segment->blind_cause)));
    put_string(cause_name(PEEK(segment->scan_cause)));
    PUT(uint64_t, segment->dropped);
    PUT(uint64_t, segment->scan_ns);
    PUT(uint32_t, verdicts);
    PUT(uint64_t, segment->peak_rss);
    event_send(STREAM_HEAP);
}

static void finish(struct image *image, bool running) {
    struct log *log = &image->log;
    scanning_cancel(&image->scanning, log, running);
    __atomic_store_n(&log->segment->closed, 1, __ATOMIC_SEQ_CST);
    uint32_t scan = LOAD(log->segment->scan); /* before the log, which holds its verdicts by then */
    drain(log, true);
    /* A fork child that has yet to begin still reads the switches of these tracepoints. */
    bool is_vacant = image->room && !running && !log->source;
    finish_tracing(image, running);
    totals_write(log, &image->readings.written);
    uint32_t verdicts = scan ? verdicts_write(log, scan) : 0;

    const struct segment *segment = log->segment;
    uint64_t now = now_ns();
    image->readings.rss = segment->final_rss ? segment->final_rss : image->readings.rss;
    readings_write_sample(&image->readings, log, now);
    send_end(log, now, running, scan != 0, verdicts);

    if (image->watch.fd >= 0)
        close(image->watch.fd);
    if ((*image->link = image->next))
        image->next->link = image->link;
    if (*place_of(log->pid) == image)
        *place_of(log->pid) = image->next_in_bucket;
    image_count--;
    log_deinit(log);
    if (is_vacant)
        annex_vacate(image->room);
    readings_deinit(&image->readings);
    free(image);
}

static void on_exit_seen(struct watch *watch, uint32_t events) {
    (void)events;
    struct image *image = (struct image *)watch;
    drain(&image->log, false);
    if (!image->log.notices.status_known && watch->fd >= 0) {
        loop_unwatch(watch);
        departed_add(image->log.pid, watch->fd);
        watch->fd = -1;
    }
    finish(image, false);
}

static void start(struct image *image, const struct image_record *record) {
    const char *fields[3], *at = record->text, *end = at + record->length;
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        fields[i] = at;
        at = MIN(at + strlen(at) + 1, end);
    }
    readings_init(&image->readings, image->log.pid, at);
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
    drain(&image->log, false);
    if (!image->log.notices.status_known &&
        !getsockopt(connection, SOL_SOCKET, PEER_PIDFD, &pidfd, &size) &&
        (pidfd = keep_if_plentiful(pidfd)) >= 0)
        departed_add(image->log.pid, pidfd);
    finish(image, false);
}

/* Each takes a mapping, and our own allocator must not be left without. */
static bool has_room_for_another(void) {
    static size_t limit;
    char text[32];
    if (!limit)
        limit = read_file("/proc/sys/vm/max_map_count", text, sizeof text) > 0 ? atol(text) : 65530;
    return image_count < limit - limit / 16;
}

static int open_by_address(pid_t pid, unsigned long long address) {
    char path[80];
    snprintf(path, sizeof path, "/proc/%d/map_files/%llx-%llx", pid, address,
             address + SEGMENT_FIRST_WINDOW);
    struct stat file; /* by now it may be a later program's mapping of a device */
    return stat(path, &file) || !S_ISREG(file.st_mode) ? -1 : open(path, O_RDWR | O_CLOEXEC);
}

/* Returns NULL if the segment cannot be had. Its process believes itself heard, so we tell of it.
 */
static struct image_record *map_segment(struct image *image, const struct arrival *arrival) {
    const struct hello *hello = &arrival->hello;
    image->room = annex_offset(hello->room);
    int fetched = hello->address ? open_by_address(arrival->pid, hello->address) : -1;
    int fd = image->room ? ANNEX_FD : hello->address ? fetched : arrival->segment_fd;
    bool is_mapped = has_room_for_another() && log_init(&image->log, fd, image->room);
    if (fetched >= 0)
        close(fetched);
    struct image_record *record = is_mapped ? log_read_image(&image->log) : NULL;
    if (record && (!hello->address || record->time_ns == hello->time_ns))
        return record;
    free(record);
    if (is_mapped)
        log_deinit(&image->log);
    send_text(EVENT_task_unrecorded, hello->time_ns, 0, arrival->pid,
              hello->address ? cause_name(CAUSE_NO_COLLECTOR) : COLLECTOR_FULL);
    return NULL;
}

/* Two queues do not keep the order in which one process's images came. */
static bool is_overtaken(const struct image *image, const struct image *other) {
    return other && (image->came_bare || other->came_bare) && image->began < other->began;
}

static void take_over_pid(struct image *image, bool by_exec) {
    struct image *earlier = *place_of(image->log.pid);
    if (earlier && earlier->watch.fd >= 0 && by_exec) { /* so the same pidfd */
        loop_unwatch(&earlier->watch);
        image->watch.fd = earlier->watch.fd;
        earlier->watch.fd = -1;
    }
    if (earlier)
        finish(earlier, false);
    *place_of(image->log.pid) = image;
}

void images_add(const struct arrival *arrival) {
    static uint32_t last_id;
    struct image *image = allocate(sizeof *image);
    struct image_record *record = map_segment(image, arrival);
    if (!record) {
        close(arrival->exe_fd);
        free(image);
        return;
    }
    struct log *log = &image->log;
    image->watch = (struct watch){-1, on_exit_seen};
    image->began = record->time_ns;
    image->came_bare = image->room || arrival->hello.address;
    log->image = log->notices.image = ++last_id;
    log->pid = arrival->pid;
    log->notices.pid = record->pid;
    /* The process may have gone by the time that a stack through its generated code is read. */
    if (record->origin == IMAGE_BY_ATTACH)
        generated_open_dump(&log->generated, log->pid, record->pid);
    if (options.tracks)
        offered_add_executable(arrival->exe_fd, record->time_ns);
    log->exe_fd = image_count < FEW_IMAGES ? arrival->exe_fd : keep_if_plentiful(arrival->exe_fd);
    bool has_ended = is_overtaken(image, *place_of(log->pid));
    if (!has_ended)
        take_over_pid(image, record->origin == IMAGE_BY_EXEC);
    leaving_note(log->pid);
    if (sources_rules_changed())
        POKE(log->segment->rules_changed, true);
    if ((image->next = images))
        images->link = &image->next;
    *(image->link = &images) = image;
    image_count++;
    locks_find_in_heap = find_in_heap;
    start(image, record);
    free(record);
    if (has_ended) {
        finish(image, false);
        return;
    }
    if (image->watch.fd < 0)
        image->watch.fd = open_pidfd(log->pid);
    if (image->watch.fd >= 0)
        loop_watch(&image->watch);
    else if (errno == ESRCH)
        finish_reaped(image, arrival->connection);
}

/* After a large move a kill may be near, and the sites will need their names. */
static void save_names(bool has_moved, uint64_t now) {
    static bool is_wanted;
    static uint64_t next;
    if ((is_wanted |= has_moved) && now >= next) {
        binaries_save_unreachable();
        is_wanted = false;
        next = now + MOVES_CHECK_NS;
    }
}

static bool poll_images(bool even_the_idle) {
    uint64_t now = now_ns();
    bool news = false, has_moved = false;
    for (struct image *image = images, *next; image; image = next) {
        next = image->next;
        questions_poll(&image->log);
        if (now < image->rests_until && !even_the_idle)
            continue;
        if (has_exited_unwatched(image, now)) {
            finish(image, false);
            continue;
        }
        news |= drain(&image->log, false);
        scanning_poll(&image->scanning, &image->log);
        has_moved |= readings_poll(&image->readings, &image->log, now);
        bool may_rest = image->readings.is_idle && image->scanning.state == SCAN_IDLE;
        image->rests_until =
            may_rest ? MIN(now + rest_ns(), readings_deadline(&image->readings)) : 0;
    }
    if (has_moved)
        trace_flush();
    save_names(has_moved, now);
    departed_poll(false);
    return news;
}

bool images_poll(void) {
    return poll_images(true);
}

bool images_poll_due(void) {
    return poll_images(false);
}

void images_write_totals(void) {
    for (struct image *image = images; image; image = image->next)
        readings_write_totals(&image->readings, &image->log);
}

void images_refresh(void) {
    for (struct image *image = images; image; image = image->next)
        readings_refresh(&image->readings, &image->log);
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

void images_reap(void) {
    for (struct image *image = images, *next; image; image = next) {
        next = image->next;
        if (has_exited(image))
            on_exit_seen(&image->watch, 0);
        else
            drain(&image->log, false);
    }
}

void images_end_chunk(uint64_t at) {
    for (struct image *image = images; image; image = image->next) {
        readings_end_chunk(&image->readings, &image->log);
        generated_save(&image->log.generated);
    }
    trace_is_repeating = true; /* these are ends only for a reader of this chunk alone */
    for (struct image *image = images; image; image = image->next) {
        send_tracing_losses(&image->log);
        send_end(&image->log, at, true, false, 0);
    }
    trace_is_repeating = false;
}

void images_begin_chunk(void) {
    for (struct image *image = images; image; image = image->next) {
        struct log *log = &image->log;
        for (size_t i = 0; i < log->binary_capacity; i++)
            ledger_recall(OF_BINARY, log->binaries[i]);
        readings_begin_chunk(&image->readings, log);
    }
}

void images_finish_all(void) {
    while (images) {
        if (has_exited(images))
            on_exit_seen(&images->watch, 0);
        else
            finish(images, true);
    }
}
