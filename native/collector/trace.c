#include "trace.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "crc32.h"

#define PACKET_BYTES (32u << 10)
#define CTF_MAGIC 0xc1fc1fc1

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the metadata says byte_order = le");

struct __attribute__((packed)) packet_head {
    uint32_t magic;
    uint8_t uuid[16];
    uint32_t stream_id;
    uint64_t begin;
    uint64_t end;
    uint64_t content_bits;
    uint64_t packet_bits;
    uint64_t sequence;
    uint64_t discarded;
    uint32_t crc32;
};

struct buffer {
    uint8_t *bytes;
    size_t length;
    size_t capacity;
};

struct stream_file {
    int fd;
    off_t size;
    struct packet_head head;
    struct buffer packet; /* room for the head, then events */
    uint64_t events;
};

static const char declarations[] =
    "/* CTF 1.8 */\n"
    "typealias integer { size = 8; align = 8; signed = false; } := u8;\n"
    "typealias integer { size = 16; align = 8; signed = false; } := u16;\n"
    "typealias integer { size = 32; align = 8; signed = false; } := u32;\n"
    "typealias integer { size = 64; align = 8; signed = false; } := u64;\n"
    "typealias integer { size = 32; align = 8; signed = true; } := s32;\n"
    "typealias integer { size = 64; align = 8; signed = true; } := s64;\n"
    "trace {\n"
    "  major = 1; minor = 8; byte_order = le; uuid = \"%s\";\n"
    "  packet.header := struct { u32 magic; u8 uuid[16]; u32 stream_id; };\n"
    "};\n"
    "env { tracer_name = \"forktail\"; forktail_format = %d; forktail_epoch_ns = %lld; };\n"
    "clock { name = monotonic; freq = 1000000000; offset_s = %lld; offset = %lld; };\n"
    "typealias integer { size = 64; align = 8; signed = false; map = clock.monotonic.value; } "
    ":= moment;\n"
    "stream {\n"
    "  id = 0;\n"
    "  packet.context := struct {\n"
    "    moment timestamp_begin; moment timestamp_end; u64 content_size; u64 packet_size;\n"
    "    u64 packet_seq_num; u64 events_discarded; u32 crc32;\n"
    "  };\n"
    "  event.header := struct { u16 id; moment timestamp; };\n"
    "};\n";

int recording_fd = -1;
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

static bool write_at(int fd, const void *bytes, size_t size, off_t offset) {
    for (size_t done = 0; done < size;) {
        ssize_t written = pwrite(fd, (const char *)bytes + done, size - done, offset + done);
        if (written <= 0)
            return false;
        done += written;
    }
    return true;
}

static int create(const char *name) {
    int fd = openat(recording_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        fail(STATUS_CANNOT_RECORD, "cannot create the recording");
    return fd;
}

static void write_whole(const char *name, const char *text, size_t size) {
    int fd = create("incomplete");
    if (!write_at(fd, text, size, 0) || close(fd) ||
        renameat(recording_fd, "incomplete", recording_fd, name))
        fail(STATUS_CANNOT_RECORD, "cannot write the recording");
}

/* The last line is a checksum of the rest, by which a reader picks the intact copy. */
static void write_metadata(const uint8_t uuid[16]) {
    char uuid_text[37], *at = uuid_text, *text;
    for (int i = 0; i < 16; i++)
        at += sprintf(at, i >= 4 && i <= 10 && i % 2 == 0 ? "-%02x" : "%02x", uuid[i]);
    struct timespec real;
    clock_gettime(CLOCK_REALTIME, &real);
    long long offset = MAX(0, (long long)(real.tv_sec * SECOND_NS + real.tv_nsec - now_ns()));

    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        fail(STATUS_CANNOT_RECORD, "the collector cannot allocate memory");
    fprintf(out, declarations, uuid_text, FORMAT_VERSION, offset, offset / (long long)SECOND_NS,
            offset % (long long)SECOND_NS);
#define X(name, fields)                                                                    \
    fprintf(out,                                                                           \
            "event { name = \"forktail:%s\"; id = %d; stream_id = 0; fields := struct {\n" \
            "  %s\n}; };\n",                                                               \
            #name, EVENT_##name, fields);
    EVENTS(X)
#undef X
    fflush(out);
    fprintf(out, "/* crc32 %08x */\n", crc32_update(0, text, size));
    fclose(out);
    write_whole("metadata.copy", text, size);
    write_whole("trace/metadata", text, size);
    free(text);
}

void trace_open(const char *folder) {
    static const char *const names[STREAMS] = {"trace/processes", "trace/heap", "trace/cpu",
                                               "trace/spare"};
    struct packet_head head = {.magic = CTF_MAGIC};
    recording_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (recording_fd < 0 || mkdirat(recording_fd, "trace", 0700) ||
        getrandom(head.uuid, sizeof head.uuid, 0) != sizeof head.uuid)
        fail(STATUS_CANNOT_RECORD, "cannot create the recording");
    head.uuid[6] = 0x40 | (head.uuid[6] & 0x0f); /* version 4: random */
    head.uuid[8] = 0x80 | (head.uuid[8] & 0x3f);
    write_metadata(head.uuid);
    recording_began = now_ns();
    for (int i = 0; i < STREAMS; i++) {
        streams[i] = (struct stream_file){.fd = create(names[i]), .head = head};
        append(&streams[i].packet, &head, sizeof head);
    }
}

static void flush(struct stream_file *stream) {
    static bool complained;
    struct packet_head *head = &stream->head;
    struct buffer *packet = &stream->packet;
    if (!stream->events)
        return;
    head->content_bits = head->packet_bits = 8 * (uint64_t)packet->length;
    head->crc32 = crc32_update(crc32_update(0, head, offsetof(struct packet_head, crc32)),
                               packet->bytes + sizeof *head, packet->length - sizeof *head);
    memcpy(packet->bytes, head, sizeof *head);
    if (write_at(stream->fd, packet->bytes, packet->length, stream->size)) {
        stream->size += packet->length;
        head->sequence++;
    } else {
        if (!complained)
            report("unwritten %s", strerror(errno));
        complained = true;
        head->discarded += stream->events;
        if (ftruncate(stream->fd, stream->size) < 0) /* readers will step over the torn packet */
            stream->size = MAX(stream->size, lseek(stream->fd, 0, SEEK_END));
    }
    packet->length = sizeof *head;
    stream->events = 0;
}

void trace_flush(void) {
    for (int i = 0; i < STREAMS; i++)
        flush(&streams[i]);
}

void event_begin(enum event id) {
    event.length = 0;
    event_time = now_ns();
    PUT(uint16_t, id);
    PUT(uint64_t, event_time);
}

void event_send(enum stream which) {
    struct stream_file *stream = &streams[which];
    if (!stream->events++)
        stream->head.begin = event_time;
    stream->head.end = event_time;
    append(&stream->packet, event.bytes, event.length);
    if (stream->packet.length >= PACKET_BYTES)
        flush(stream);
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
