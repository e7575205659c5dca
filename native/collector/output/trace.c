#include "trace.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/recording_folder.h"
#include "overflow.h"
#include "send/send.h"

#define PACKET_BYTES (32u << 10)

struct buffer {
    uint8_t *bytes;
    size_t length;
    size_t capacity;
};

struct stream_file {
    struct packet_file file;
    struct packet_head head;
    struct buffer packet; /* room for the head, then events */
    uint64_t events;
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
static struct stream_file streams[STREAMS];
static struct buffer event;
static uint64_t event_time;

static void append(struct buffer *buffer, const void *bytes, size_t size) {
    RESERVE(buffer->bytes, buffer->capacity, buffer->length + size);
    if (size)
        memcpy(buffer->bytes + buffer->length, bytes, size);
    buffer->length += size;
}

void trace_open(const char *folder) {
    static const char *const names[STREAMS] = {"trace/processes", "trace/heap", "trace/cpu",
                                               "trace/spare"};
    struct packet_head head;
    packet_head_init(&head);
    recording_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (recording_fd < 0 || (!sending.is_on && mkdirat(recording_fd, "trace", 0700)))
        fail(STATUS_CANNOT_RECORD, "cannot create the recording");
    if (sending.is_on)
        send_open(folder);
    static char declarations[sizeof stream_declaration + sizeof(EVENTS(DECLARATION))];
    char *end = stpcpy(declarations, stream_declaration);
    for (int id = 0; id < (int)COUNT_OF(event_declarations); id++)
        end += snprintf(end, declarations + sizeof declarations - end, event_declarations[id], id);
    if (!metadata_write("trace", "metadata.copy", head.uuid, declarations))
        fail(STATUS_CANNOT_RECORD, "cannot write the recording");
    recording_began = now_ns();
    for (int i = 0; i < STREAMS; i++) {
        streams[i] = (struct stream_file){.file.fd = -1, .head = head};
        strcpy(streams[i].file.name, names[i]);
        if (!packet_file_open(&streams[i].file))
            fail(STATUS_CANNOT_RECORD, "cannot create the recording");
        append(&streams[i].packet, &head, sizeof head);
    }
}

static void flush(struct stream_file *stream) {
    struct buffer *packet = &stream->packet;
    if (!stream->events)
        return;
    packet_seal(&stream->head, packet->bytes, packet->length);
    if (packets_append(&stream->file, packet->bytes, packet->length, stream->events))
        stream->head.sequence++;
    else
        stream->head.discarded += stream->events;
    packet->length = sizeof stream->head;
    stream->events = 0;
}

void trace_flush(void) {
    for (int i = 0; i < STREAMS; i++)
        flush(&streams[i]);
    if (sending.is_on)
        send_flush();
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

void event_send(enum stream which) {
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
