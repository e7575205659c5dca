/* Writes the trace of the collector's own events. What a full disk refuses is counted in the next
 * packet that it accepts. */
#pragma once

#include "events.h"
#include "packets.h"

enum stream {
    STREAM_PROCESSES,
    STREAM_HEAP,
    STREAM_CPU,
    /* A second copy of what other events refer to, so that one lost packet orphans nothing. */
    STREAM_SPARE,
    STREAMS,
    /* In a chunk, what it has only so as to open alone. */
    STREAM_SEAM = STREAMS,
};

#define EVENT_HEAD_BYTES 10 /* its id and its timestamp */

extern uint64_t recording_began;

void trace_open(const char *folder);
void trace_flush(void);

/* Ends every stream, of the recording or of a chunk. */
void trace_end(uint64_t at, const char *reason);

/* The three steps of a rotation. The first changes nothing if it fails. From the second on, events
 * go into the new chunk, which readers see after the third. */
bool trace_prepare_chunk(uint64_t began);
void trace_switch_chunk(void);
void trace_publish_chunk(void);

/* While this is set, whatever is sent goes to the seam. */
extern bool trace_is_repeating;

/* Writes an earlier event again, with the present time. */
void trace_repeat(enum stream stream, const uint8_t *bytes, size_t size);

/* An event is begun, given its fields in order, and then sent to one stream or more. */
void event_begin(enum event event);
void event_send(enum stream stream);
/* For a batch of CPU samples, which gives way sooner than the rest if a relay falls behind. */
void event_send_samples(uint32_t count);

/* For overflow.h: a whole event, which gets the time of the latest that was begun. */
void trace_put(enum stream stream, const uint8_t *bytes, size_t size);
void trace_count_discarded(enum stream stream);

void put_bytes(const void *bytes, size_t size);
void put_string(const char *text);
/* A count, then the strings of a list that ends with NULL. */
void put_list(char *const *list);
/* The same for NUL-separated strings. */
void put_fields(const char *fields, const char *end);

#define PUT(type, value) put_bytes(&(type){value}, sizeof(type))

/* Begins one of the events that start with at, image and pid. */
void event_begin_task(enum event event, uint64_t at, uint32_t image, pid_t pid);

void send_status(uint64_t at, uint32_t image, pid_t pid, int status);
void send_text(enum event event, uint64_t at, uint32_t image, pid_t pid, const char *text);

/* Does nothing for a count of 0. */
void send_events_loss(uint32_t image, pid_t pid, const char *cause, uint64_t count);

/* `cause` is a gap's code. `pid` is 0 if it is no one process's. */
void send_cpu_loss(uint64_t at, pid_t pid, const char *cause, uint64_t count);
