/* The stream files of the `events` trace. A packet holds one thread's events, and a file must be in
 * time order, so threads that run at once need a file each; the others take turns.
 *
 * With --flight-recorder, packets are kept in memory instead, and the oldest make way. */
#pragma once

#include <string.h>

#include "output/packets.h"

#define EVENT_HEADER_BYTES 6
/* What a packet may grow by, past its usual size. */
#define LARGEST_EVENT_BYTES (192u << 10)
/* Files from this one on are for when the others are all ahead in time. The first that fits is
 * taken, which leaves the last far enough behind for an event that is published late. */
#define FIRST_SPARE_STREAM 128

struct __attribute__((packed)) writer_context {
    int32_t pid, tid;
    char name[16];
};

struct event_stream {
    uint8_t *at;   /* where the next event goes */
    uint8_t *full; /* from here on, another packet is due */
    uint64_t last; /* the time of the latest event */
    uint64_t event_count;

    struct writer_context writer;
    uint64_t begin;
    uint8_t *bytes, *packet; /* closed packets that are not written yet, then the open one */
    uint64_t discarded;      /* because they could not be written */
    uint64_t sequence;
    struct packet_file file;
    int number;
};

/* A stream with a packet open for this writer's events from `time` on. */
struct event_stream *stream_for(const struct writer_context *writer, uint64_t time);

/* Whether it can take an event at `time` without another call of stream_for. An event's header has
 * only the low half of its time. */
ALWAYS_INLINE bool stream_can_take(const struct event_stream *stream, uint64_t time) {
    return stream->at < stream->full && time - stream->last < 1u << 31;
}

/* Where the next event's fields go. Nothing counts until stream_commit. */
ALWAYS_INLINE uint8_t *stream_fields(struct event_stream *stream) {
    return stream->at + EVENT_HEADER_BYTES;
}

ALWAYS_INLINE void stream_commit(struct event_stream *stream, uint16_t id, uint64_t time,
                                 uint8_t *end) {
    stream->last = MAX(time, stream->last);
    memcpy(stream->at, &id, sizeof id);
    memcpy(stream->at + sizeof id, &(uint32_t){stream->last}, sizeof(uint32_t));
    stream->at = end;
    stream->event_count++;
}

/* Tells CTF readers of events that a process dropped. */
void streams_note_dropped(pid_t pid, uint64_t count);

void streams_flush(void);

/* Writes what the flight recorder holds, which then starts again empty. */
void streams_snapshot(void);

void streams_finish(void);

void streams_end_chunk(void);
void streams_begin_chunk(void);
