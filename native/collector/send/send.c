#include "send.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "binaries.h"
#include "link.h"
#include "overflow.h"
#include "packets.h"
#include "requests.h"
#include "signals.h"
#include "spool.h"

#define PROMPT_BYTES (32u << 10)
#define JOINED_BYTES (320u << 10)
#define PROVEN_BYTES (4u << 20)
#define PIECE_BYTES (32u << 10)
#define BACKLOG_FOR_PIECES (1u << 20)
#define TIMEOUT_NS (10 * SECOND_NS)
/* If no relay has ever taken it, nothing is lost by giving up. */
#define UNREACHED_TIMEOUT_NS (2 * SECOND_NS)
#define SAY_WAITING_NS SECOND_NS

static struct copy {
    struct copy *next;
    uint32_t id;
    int fd;
    uint64_t size, done;
} *copies;

static char *local_folder;
static bool is_ending, has_end;

static bool add_piece(uint32_t id, uint64_t total, uint64_t offset, const void *bytes,
                      size_t size) {
    uint8_t fields[20], *at = fields;
    wire_put(&at, id, 4);
    wire_put(&at, total, 8);
    wire_put(&at, offset, 8);
    return spool_add(FRAME_BINARY, (struct payload){fields, at - fields, bytes, size}, 0);
}

static void drop_copy(void) {
    struct copy *copy = copies;
    copies = copy->next;
    close(copy->fd);
    free(copy);
}

/* A file that has shrunk stays unfinished, and the relay throws its pieces away. */
static void refill(void) {
    static uint8_t piece[PIECE_BYTES];
    while (copies && spool.bytes < MIN(sending.spool_bytes / 4 + 1, BACKLOG_FOR_PIECES)) {
        ssize_t size =
            pread(copies->fd, piece, MIN(sizeof piece, copies->size - copies->done), copies->done);
        if (size <= 0 || !add_piece(copies->id, copies->size, copies->done, piece, size) ||
            (copies->done += size) == copies->size)
            drop_copy();
    }
    if (is_ending && !copies && !has_end)
        has_end = spool_add(FRAME_END, (struct payload){0}, 0);
}

void send_open(const char *folder) {
    local_folder = realpath(folder, NULL);
    if (!local_folder)
        fail(STATUS_CANNOT_RECORD, "cannot create the recording");
    char name[101];
    snprintf(name, sizeof name, "%s", strrchr(local_folder, '/') + 1);
    for (char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && (at == name || !strchr("._+-", *at)))
            *at = '_';
    link_init(name, refill);
}

/* A receiver that is behind catches up sooner on fewer and larger frames. But a link that damages
 * them lets few large ones through, so it must have proved itself. */
static bool join_newest(const char *file, uint64_t offset, const void *bytes, size_t size,
                        uint32_t events) {
    struct frame *frame = spool.newest;
    if (link_status.clean_bytes < PROVEN_BYTES || !frame || frame->type != FRAME_PACKETS ||
        frame->number <= spool.begun ||
        frame->size + size > MIN(JOINED_BYTES, sending.spool_bytes / 16))
        return false;
    char name[256];
    const uint8_t *at = frame->bytes + FRAME_HEAD_BYTES;
    uint64_t start = wire_take(&at, 8);
    wire_take_text(&at, name);
    return !strcmp(name, file) && start + (frame->bytes + frame->size - at) == offset &&
           spool_extend(frame, bytes, size, events);
}

bool send_packets(const char *file, uint64_t offset, const void *bytes, size_t size,
                  uint32_t events) {
    uint8_t fields[8 + 256], *at = fields;
    wire_put(&at, offset, 8);
    wire_put_text(&at, file);
    if (!join_newest(file, offset, bytes, size, events) &&
        !spool_add(FRAME_PACKETS, (struct payload){fields, at - fields, bytes, size}, events))
        return false;
    if (size >= PROMPT_BYTES)
        link_advance();
    return true;
}

/* Metadata only grows, so a later text can take the place of one that has not left yet. */
bool send_metadata(const char *trace, const char *copy, const char *text, size_t size) {
    static struct frame *latest;
    static uint64_t latest_number;
    static const char *latest_trace;
    uint8_t fields[2 * 256], *at = fields;
    wire_put_text(&at, trace);
    wire_put_text(&at, copy);
    struct payload payload = {fields, at - fields, text, size};
    if (latest_number > spool.begun && !strcmp(trace, latest_trace))
        return spool_rewrite(latest, payload);
    latest = spool_add(FRAME_METADATA, payload, 0);
    latest_number = latest ? latest->number : 0;
    latest_trace = trace;
    return latest;
}

void send_binary(uint32_t id, int fd, uint64_t size) {
    struct copy **last = &copies;
    while (*last)
        last = &(*last)->next;
    *last = allocate(sizeof **last);
    **last = (struct copy){NULL, id, fcntl(fd, F_DUPFD_CLOEXEC, 0), size, 0};
}

void send_binary_bytes(uint32_t id, const void *bytes, size_t size) {
    add_piece(id, size, 0, bytes, size);
}

void send_flush(void) {
    if (spool.unsent || copies)
        link_advance();
}

static bool write_here(const struct frame *frame) {
    const uint8_t *at = frame->bytes + FRAME_HEAD_BYTES, *end = frame->bytes + frame->size;
    char name[256], copy[256];
    uint64_t offset;
    switch (frame->type) {
    case FRAME_METADATA:
        wire_take_text(&at, name);
        wire_take_text(&at, copy);
        return folder_write_metadata(name, copy, at, end - at);
    case FRAME_PACKETS:
        offset = wire_take(&at, 8);
        wire_take_text(&at, name);
        return folder_write(name, offset, at, end - at);
    case FRAME_BINARY:
        strcpy(name, binary_copy_name(wire_take(&at, 4)));
        wire_take(&at, 8);
        offset = wire_take(&at, 8);
        return folder_write(name, offset, at, end - at);
    default:
        return true;
    }
}

/* The spool still begins at the beginning, so it is the whole recording. */
static bool keep_here(void) {
    for (refill(); spool.oldest; refill()) {
        if (!write_here(spool.oldest))
            return false;
        spool_acknowledge(spool.oldest->number);
    }
    return true;
}

static bool is_delivered(void) {
    return has_end && !spool.oldest;
}

/* Word of the Ctrl-C that ended the command may come after its exit. So one counts only from the
 * time when it is offered. */
static void wait_for_relay(void) {
    uint64_t began = now_ns(), offer_at = began + SAY_WAITING_NS;
    bool has_said = false;
    while (!is_delivered() && !link_status.has_given_up && signals_interrupted_at < offer_at) {
        uint64_t limit = sending.timeout_ns != NEVER ? sending.timeout_ns
                         : *link_status.folder       ? TIMEOUT_NS
                                                     : UNREACHED_TIMEOUT_NS;
        uint64_t now = now_ns(), deadline = MAX(began, link_status.progress_at) + limit;
        if (now >= deadline)
            return;
        if (!has_said && now >= offer_at) {
            has_said = true;
            report("relay waiting for %s to take the last %zu KiB, until it has made no progress "
                   "for %g s; Ctrl-C gives up, and --relay-timeout sets the limit",
                   sending.label, (spool.bytes + 1023) / 1024, limit / 1e9);
        }
        uint64_t next_signal = signals_forward();
        loop_run(MIN(MIN(deadline, next_signal), has_said ? NEVER : offer_at));
    }
}

static void report_failure(void) {
    char *trouble = link_status.trouble;
    unsigned long long events = overflow_total();
    for (const struct frame *frame = spool.oldest; frame; frame = frame->next)
        events += frame->events;
    if (!*trouble)
        sprintf(trouble, "%s has not answered in time", sending.label);
    if (spool.acknowledged)
        report("relay %s; up to %llu events of %s are lost; a longer --relay-timeout "
               "waits for a relay that comes back",
               trouble, events, link_status.folder);
    else if (keep_here())
        report("relay %s; the recording is in %s instead%s", trouble, local_folder,
               sending.host ? "" : ", on the device");
    else
        report("relay %s; nor could the recording be kept in %s: %s", trouble, local_folder,
               strerror(errno));
}

void send_finish(void) {
    if (!sending.is_on)
        return;
    requests_finish();
    is_ending = true;
    link_hurry();
    wait_for_relay();
    link_close();
    if (is_delivered())
        report("sent %s has the recording as %s", sending.label, link_status.folder);
    else
        report_failure();
    if (overflow_total())
        report("relay the spool was full, and %llu events were left out; raise --spool",
               (unsigned long long)overflow_total());
    rmdir(local_folder); /* if it is empty */
}
