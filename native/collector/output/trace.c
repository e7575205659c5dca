#include "trace.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/chunk.h"
#include "base/recording_folder.h"
#include "chunk_folders.h"
#include "ledger.h"
#include "overflow.h"
#include "send/send.h"

#define PACKET_BYTES (32u << 10)
#define CLOCK_STEP_NS 1000000

struct buffer {
    uint8_t *bytes;
    size_t length;
    size_t capacity;
};

struct stream_file {
    struct packet_file file;
    struct packet_head head;
    struct buffer packet; /* room for the head, then events */
    uint64_t events, told_discarded;
};

/* Tight, so that each copy of the metadata fits in two pages of a nearly full disk. */
#define DECLARATION(name, fields) \
    "event {name=\"forktail:" #name "\"; id=%d; stream_id=0; fields:=struct {" fields "};};\n"
#define X(name, fields) DECLARATION(name, fields),
static const char *const event_declarations[] = {EVENTS(X)};
#undef X

_Static_assert(COUNT_OF(event_declarations) <= 100, "an id is no longer than its %d");

static const char stream_declaration[] = "stream {\n"
                                         "  id = 0;\n"
                                         "  packet.context := struct {\n"
                                         "    " PACKET_CONTEXT "\n"
                                         "  };\n"
                                         "  event.header := struct { u16 id; moment timestamp; };\n"
                                         "};\n";

uint64_t recording_began;
bool trace_is_repeating;
static struct stream_file streams[STREAM_SEAM + 1];
static struct {
    struct chunk_state chunk;
    struct packet_head head;
    int folder;
} next;
static struct buffer event;
static uint64_t event_time;

static void append(struct buffer *buffer, const void *bytes, size_t size) {
    RESERVE(buffer->bytes, buffer->capacity, buffer->length + size);
    if (size)
        memcpy(buffer->bytes + buffer->length, bytes, size);
    buffer->length += size;
}

static bool write_metadata(const struct packet_head *head) {
    static char declarations[sizeof stream_declaration + sizeof(EVENTS(DECLARATION))];
    char *end = stpcpy(declarations, stream_declaration);
    for (int id = 0; id < (int)COUNT_OF(event_declarations); id++)
        end += snprintf(end, declarations + sizeof declarations - end, event_declarations[id], id);
    return metadata_write("trace", "metadata.copy", head->uuid, declarations);
}

/* What the disk has refused, and no packet has told of, passes on to the next chunk. */
static bool open_streams(const struct packet_head *head) {
    static const char *const names[] = {"trace/processes", "trace/heap", "trace/cpu", "trace/spare",
                                        "trace/seam"};
    bool are_open = true;
    for (size_t i = 0; i < STREAMS + (this_chunk.serial > 0u); i++) {
        struct stream_file *stream = &streams[i];
        if (*stream->file.name)
            packet_file_close(&stream->file);
        uint64_t untold = stream->head.discarded - stream->told_discarded;
        *stream = (struct stream_file){.file.fd = -1, .head = *head, stream->packet};
        stream->head.discarded = untold;
        strcpy(stream->file.name, names[i]);
        are_open &= packet_file_open(&stream->file);
        stream->packet.length = 0;
        append(&stream->packet, head, sizeof *head);
    }
    return are_open;
}

bool trace_prepare_chunk(uint64_t began) {
    /* The wall clock may have been set. Otherwise two readings differ only by their noise. */
    long long offset = wall_clock_distance();
    next.chunk = (struct chunk_state){this_chunk.serial + 1, this_chunk.run, began,
                                      .epoch_offset = this_chunk.epoch_offset};
    if (llabs(offset - this_chunk.epoch_offset) > CLOCK_STEP_NS)
        next.chunk.epoch_offset = offset;
    if (!this_chunk.serial)
        packet_head_init(&next.head);
    if (sending.is_on)
        return !this_chunk.serial || overflow_has_room();
    if ((next.folder = chunk_folders_draft()) < 0)
        return false;
    struct chunk_state present = this_chunk;
    int present_folder = files_fd;
    this_chunk = next.chunk;
    files_fd = next.folder;
    bool is_written = write_metadata(&next.head);
    this_chunk = present;
    files_fd = present_folder;
    if (!is_written)
        close(next.folder);
    return is_written;
}

void trace_switch_chunk(void) {
    this_chunk = next.chunk;
    if (sending.is_on) {
        write_metadata(&next.head);
    } else {
        if (files_fd != recording_fd)
            close(files_fd);
        files_fd = next.folder;
    }
    open_streams(&next.head); /* `flush` tries again */
}

void trace_publish_chunk(void) {
    if (!sending.is_on)
        chunk_folders_publish();
}

static void open_first_chunk(void) {
    random_bytes(&this_chunk.run, sizeof this_chunk.run);
    if (!sending.is_on)
        chunk_folders_open();
    if (!trace_prepare_chunk(recording_began = now_ns()))
        fail(STATUS_CANNOT_RECORD, "cannot write the recording");
    trace_switch_chunk();
    trace_publish_chunk();
}

void trace_open(const char *folder) {
    bool rotates = rotation.period_ns != NEVER;
    files_fd = recording_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (recording_fd < 0 || (!sending.is_on && !rotates && mkdirat(recording_fd, "trace", 0700)))
        fail(STATUS_CANNOT_RECORD, "cannot create the recording");
    if (sending.is_on)
        send_open(folder);
    if (rotates) {
        open_first_chunk();
        return;
    }
    struct packet_head head;
    packet_head_init(&head);
    if (!write_metadata(&head))
        fail(STATUS_CANNOT_RECORD, "cannot write the recording");
    recording_began = now_ns();
    if (!open_streams(&head))
        fail(STATUS_CANNOT_RECORD, "cannot create the recording");
}

static void flush(struct stream_file *stream) {
    struct buffer *packet = &stream->packet;
    if (!stream->events)
        return;
    packet_seal(&stream->head, packet->bytes, packet->length);
    packet_file_open(&stream->file);
    if (packets_append(&stream->file, packet->bytes, packet->length, stream->events)) {
        stream->head.sequence++;
        stream->told_discarded = stream->head.discarded;
    } else {
        stream->head.discarded += stream->events;
    }
    packet->length = sizeof stream->head;
    stream->events = 0;
}

void trace_flush(void) {
    for (size_t i = 0; i < COUNT_OF(streams); i++)
        flush(&streams[i]);
    if (sending.is_on)
        send_flush();
}

void trace_end(uint64_t at, const char *reason) {
    event_begin(EVENT_recording_end);
    PUT(uint64_t, at);
    put_string(reason);
    for (int stream = 0; stream < STREAMS + (this_chunk.serial > 0u); stream++)
        event_send(stream);
    trace_flush();
}

void event_begin(enum event id) {
    event.length = 0;
    event_time = now_ns();
    PUT(uint16_t, id);
    PUT(uint64_t, event_time);
}

void trace_put(enum stream which, const uint8_t *bytes, size_t size) {
    struct stream_file *stream = &streams[which];
    if (!stream->events++)
        stream->head.begin = event_time;
    stream->head.end = event_time;
    append(&stream->packet, bytes, size);
    memcpy(stream->packet.bytes + stream->packet.length - size + sizeof(uint16_t), &event_time,
           sizeof event_time);
    if (stream->packet.length >= PACKET_BYTES)
        flush(stream);
}

void trace_count_discarded(enum stream which) {
    streams[which].head.discarded++;
}

void trace_repeat(enum stream which, const uint8_t *bytes, size_t size) {
    event_time = now_ns();
    trace_put(which, bytes, size);
}

void event_send(enum stream which) {
    if (unlikely(trace_is_repeating)) {
        if (which != STREAM_SPARE)
            trace_put(STREAM_SEAM, event.bytes, event.length);
        return;
    }
    if (this_chunk.serial && which < STREAM_SPARE)
        ledger_note(event.bytes, event.length);
    (sending.is_on ? overflow_sort : trace_put)(which, event.bytes, event.length);
}

void event_send_samples(uint32_t count) {
    if (overflow_admits_bulk(BULK_SAMPLES, count, event.length))
        event_send(STREAM_CPU);
}

void put_bytes(const void *bytes, size_t size) {
    append(&event, bytes, size);
}

void put_string(const char *text) {
    put_bytes(text, strlen(text) + 1);
}

void put_list(char *const *list) {
    uint32_t count = 0;
    while (list[count])
        count++;
    PUT(uint32_t, count);
    while (*list)
        put_string(*list++);
}

void put_fields(const char *fields, const char *end) {
    uint32_t count = 0;
    const char *last = fields;
    for (const char *at = fields; at < end; at++) {
        if (!*at) {
            count++;
            last = at + 1;
        }
    }
    PUT(uint32_t, count);
    put_bytes(fields, last - fields);
}

void event_begin_task(enum event id, uint64_t at, uint32_t image, pid_t pid) {
    event_begin(id);
    PUT(uint64_t, at);
    PUT(uint32_t, image);
    PUT(int32_t, pid);
}

void send_status(uint64_t at, uint32_t image, pid_t pid, int status) {
    event_begin_task(EVENT_task_status, at, image, pid);
    PUT(int32_t, status);
    event_send(STREAM_PROCESSES);
}

void send_text(enum event id, uint64_t at, uint32_t image, pid_t pid, const char *text) {
    event_begin_task(id, at, image, pid);
    put_string(text);
    event_send(STREAM_PROCESSES);
}

void send_events_loss(uint32_t image, pid_t pid, const char *cause, uint64_t count) {
    if (!count)
        return;
    event_begin_task(EVENT_events_loss, now_ns(), image, pid);
    put_string(cause);
    PUT(uint64_t, count);
    event_send(STREAM_PROCESSES);
}

void send_cpu_loss(uint64_t at, pid_t pid, const char *cause, uint64_t count) {
    event_begin_task(EVENT_cpu_loss, at, 0, pid);
    put_string(cause);
    PUT(uint64_t, count);
    event_send(STREAM_CPU);
}
