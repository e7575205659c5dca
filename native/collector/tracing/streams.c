#include "streams.h"

#include <stdlib.h>

#include "base/options.h"
#include "output/overflow.h"
#include "output/trace.h"
#include "types.h"

#define PACKET_BYTES (64u << 10)
#define HEAD_BYTES (sizeof(struct packet_head) + sizeof(struct writer_context))
/* Up to this many files, a new thread gets its own rather than cut another's packet short. */
#define FEW_STREAMS 16
#define MAX_STREAMS (2 * FIRST_SPARE_STREAM)

static struct event_stream streams[MAX_STREAMS], drops = {.file = {"events/dropped", -1, 0}};
static size_t stream_count;
static uint64_t retimed, unwritten, overwritten;
/* Of all that were dropped, or found the spool full, and how many of them `drops` has told of. */
static uint64_t dropped, told;

static struct kept_packet {
    struct kept_packet *next;
    struct event_stream *stream;
    uint64_t event_count, last;
    size_t size;
    uint8_t bytes[];
} *oldest, **after_newest = &oldest;
static size_t kept_bytes;
static uint64_t forgotten_until;

static const struct packet_head *blank_head(void) {
    static struct packet_head head;
    if (!head.magic)
        packet_head_init(&head);
    return &head;
}

/* Packets are numbered only now, so that those which the flight recorder let go leave no hole. */
static void write_packets(struct event_stream *stream, uint8_t *bytes, size_t size,
                          uint64_t events) {
    if (stream != &drops && !overflow_admits_bulk(BULK_TRACEPOINTS, events, size)) {
        dropped += events;
        return;
    }
    uint64_t sequence = stream->sequence;
    struct packet_head head;
    for (size_t at = 0; at < size; at += head.packet_bits / 8) {
        memcpy(&head, bytes + at, sizeof head);
        head.sequence = sequence++;
        head.discarded += stream->discarded;
        packet_seal(&head, bytes + at, head.packet_bits / 8);
    }
    if (types_publish(blank_head()->uuid) && packet_file_open(&stream->file) &&
        packets_append(&stream->file, bytes, size, events)) {
        stream->sequence = sequence;
    } else {
        stream->discarded += events;
        unwritten += events;
    }
}

static void let_go_of_oldest(bool write) {
    struct kept_packet *packet = oldest;
    if (write) {
        write_packets(packet->stream, packet->bytes, packet->size, packet->event_count);
    } else {
        overwritten += packet->event_count;
        forgotten_until = MAX(forgotten_until, packet->last);
    }
    kept_bytes -= packet->size;
    if (!(oldest = packet->next))
        after_newest = &oldest;
    free(packet);
}

static void keep(struct event_stream *stream, size_t size) {
    if (stream != &drops && stream->last < forgotten_until) { /* a quiet thread's closes late */
        overwritten += stream->event_count;
        return;
    }
    struct kept_packet *packet = *after_newest = allocate(sizeof *packet + size);
    *packet = (struct kept_packet){NULL, stream, stream->event_count, stream->last, size};
    memcpy(packet->bytes, stream->bytes, size);
    after_newest = &packet->next;
    for (kept_bytes += size; kept_bytes > options.flight_bytes && oldest != packet;)
        let_go_of_oldest(false);
}

static void hand_over(struct event_stream *stream) {
    size_t size = stream->at - stream->bytes;
    if (size && options.flight_bytes)
        keep(stream, size);
    else if (size)
        write_packets(stream, stream->bytes, size, stream->event_count);
    stream->event_count = 0;
    stream->at = stream->full = stream->bytes;
}

static void close_packet(struct event_stream *stream, uint64_t discarded) {
    if (!stream->packet)
        return;
    struct packet_head head = *blank_head();
    head.begin = stream->begin;
    head.end = stream->last;
    head.packet_bits = 8 * (stream->at - stream->packet);
    head.discarded = discarded;
    memcpy(stream->packet, &head, sizeof head);
    memcpy(stream->packet + sizeof head, &stream->writer, sizeof stream->writer);
    stream->packet = NULL;
    stream->full = stream->at;
    if (options.flight_bytes || (size_t)(stream->at - stream->bytes) >= PACKET_BYTES)
        hand_over(stream);
}

static void open_packet(struct event_stream *stream, const struct writer_context *writer,
                        uint64_t time) {
    if (!stream->bytes)
        stream->at = stream->bytes = allocate(2 * PACKET_BYTES + HEAD_BYTES + LARGEST_EVENT_BYTES);
    /* The flight recorder lets go of whole packets, so they are small beside it. */
    size_t size =
        options.flight_bytes ? MIN(options.flight_bytes / 16, PACKET_BYTES) : PACKET_BYTES;
    stream->writer = *writer;
    stream->packet = stream->at;
    stream->at += HEAD_BYTES;
    stream->full = stream->at + MAX(size, 1);
    stream->begin = stream->last = MAX(time, stream->last);
}

static struct event_stream *choose(const struct writer_context *writer, uint64_t time) {
    struct event_stream *idlest = NULL;
    for (struct event_stream *stream = streams; stream < streams + stream_count; stream++) {
        if (stream->last <= time && stream->writer.tid == writer->tid &&
            stream->writer.pid == writer->pid)
            return stream;
        bool is_spare = stream->number >= FIRST_SPARE_STREAM;
        if (!idlest || (stream->last < idlest->last && (!is_spare || idlest->last > time)))
            idlest = stream;
    }
    bool fits = idlest && idlest->last <= time;
    if (fits && (!idlest->packet || stream_count >= FEW_STREAMS))
        return idlest;
    if (stream_count == MAX_STREAMS) {
        retimed++;
        return idlest;
    }
    streams[stream_count] = (struct event_stream){.file.fd = -1, .number = stream_count};
    sprintf(streams[stream_count].file.name, "events/threads_%d", (uint8_t)stream_count);
    return &streams[stream_count++];
}

struct event_stream *stream_for(const struct writer_context *writer, uint64_t time) {
    struct event_stream *stream = choose(writer, time);
    if (!stream_can_take(stream, time) || memcmp(&stream->writer, writer, sizeof *writer)) {
        close_packet(stream, 0);
        open_packet(stream, writer, time);
    }
    return stream;
}

/* Readers report the rise of the count from one packet to the next, so the first has none. */
static void tell_of_drops(pid_t pid) {
    if (told == dropped)
        return;
    if (!told) {
        open_packet(&drops, &(struct writer_context){.pid = pid}, recording_began);
        close_packet(&drops, 0);
    }
    open_packet(&drops, &(struct writer_context){.pid = pid}, now_ns());
    close_packet(&drops, told = dropped);
}

void streams_note_dropped(pid_t pid, uint64_t count) {
    dropped += count;
    if (overflow_has_room())
        tell_of_drops(pid);
}

void streams_flush(void) {
    for (struct event_stream *stream = streams; stream < streams + stream_count; stream++) {
        close_packet(stream, 0);
        hand_over(stream);
    }
    streams_note_dropped(0, 0);
    hand_over(&drops);
    overflow_report(false);
}

void streams_snapshot(void) {
    streams_flush();
    while (oldest)
        let_go_of_oldest(true);
}

void streams_finish(void) {
    streams_snapshot();
    tell_of_drops(0);
    streams_snapshot();
    streams_end_chunk();
}

/* What the flight recorder holds waits for its snapshot, in whichever chunk that is. */
void streams_end_chunk(void) {
    streams_flush();
    overflow_report(true);
    send_events_loss(0, 0, "retimed", retimed);
    send_events_loss(0, 0, "unwritten", unwritten);
    send_events_loss(0, 0, "overwritten", overwritten);
    retimed = unwritten = overwritten = 0;
}

static void start_over(struct event_stream *stream) {
    packet_file_close(&stream->file);
    stream->sequence = stream->discarded = 0;
}

void streams_begin_chunk(void) {
    for (size_t i = 0; i < stream_count; i++)
        start_over(&streams[i]);
    start_over(&drops);
    dropped -= told;
    told = 0;
    if (stream_count) /* the newest chunk's metadata serves for all */
        types_publish(blank_head()->uuid);
}
