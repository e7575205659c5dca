#include "drain.h"

#include <stdlib.h>

#include "chunks.h"
#include "records.h"
#include "tracing/clock.h"
#include "tracing/event_stacks.h"
#include "tracing/fields.h"
#include "tracing/sources.h"
#include "tracing/streams.h"

#define BYTES_AT_A_TIME (4u << 20)
/* After a silence this long, a thread gives up its stream file to whoever is next in time. */
#define SILENCE_NS MILLISECOND_NS
#define FAST_COPY_BYTES 32

/* The unread part of a chunk. They are taken earliest first, so that few files are needed. */
static struct reading {
    uint64_t next_ticks;
    struct source *source;
    uint32_t index, used, state;
} *queue;
static size_t queue_count, queue_capacity;

static struct chunk *chunk_of(const struct reading *reading) {
    return (struct chunk *)log_at(reading->source->log,
                                  reading->source->chunks[reading->index].offset);
}

static void sift_down(size_t at) {
    for (size_t child; (child = 2 * at + 1) < queue_count; at = child) {
        child += child + 1 < queue_count && queue[child + 1].next_ticks < queue[child].next_ticks;
        if (queue[at].next_ticks <= queue[child].next_ticks)
            return;
        struct reading parent = queue[at];
        queue[at] = queue[child];
        queue[child] = parent;
    }
}

/* Returns whether there is an event left to read. If not, frees a chunk that is sealed. */
static bool look_ahead(struct reading *reading) {
    struct chunk *chunk = chunk_of(reading);
    uint32_t *read = &reading->source->chunks[reading->index].read;
    struct chunk_event event;
    if (*read + sizeof event <= reading->used) {
        memcpy(&event, chunk->events + *read, sizeof event);
        reading->next_ticks = event.ticks;
        return true;
    }
    if (reading->state % CHUNK_STATES == CHUNK_SEALED) {
        *read = 0;
        STORE(chunk->state, reading->state - CHUNK_SEALED + CHUNK_FREE);
        FETCH_ADD(reading->source->log->segment->free_chunks, 1);
    }
    return false;
}

/* A chunk's state is read before its length, so a sealed one is seen whole; and both before the
 * log, so every event that is seen has been described. */
static void gather(struct source *source) {
    for (uint32_t i = 0; i < source->chunk_count; i++) {
        struct reading reading = {0, source, .index = i};
        const struct chunk *chunk = chunk_of(&reading);
        reading.state = LOAD(chunk->state);
        if (reading.state % CHUNK_STATES != CHUNK_OPEN &&
            reading.state % CHUNK_STATES != CHUNK_SEALED)
            continue;
        reading.used = LOAD(chunk->used);
        reading.used = MIN(reading.used, sizeof chunk->events);
        if (look_ahead(&reading)) {
            RESERVE(queue, queue_capacity, queue_count + 1);
            queue[queue_count++] = reading;
        }
    }
    records_drain(source->log, false);
}

/* Returns the end of the fields, or NULL if they do not fit their description. */
static uint8_t *copy_any(uint8_t *out, struct cursor in, const struct source *source,
                         const struct type *type, unsigned variant, uint64_t time) {
    if (variant == VARIANT_END) {
        uint64_t began = clock_convert(cursor_unsigned(&in, sizeof began));
        out = mempcpy(out, &(uint64_t){time - MIN(began, time)}, sizeof(uint64_t));
    } else {
        out = fields_copy(out, &in, &type->description);
    }
    if (variant & VARIANT_CUT)
        out = mempcpy(out, &(uint32_t){cursor_unsigned(&in, 4)}, sizeof(uint32_t));
    if (variant & VARIANT_STACK)
        out = mempcpy(out, &(uint32_t){event_stack_id(source->log, &in)}, sizeof(uint32_t));
    return in.failed || cursor_left(&in) ? NULL : out;
}

static struct writer_context writer_of(const struct reading *reading) {
    const struct chunk *chunk = chunk_of(reading);
    struct writer_context writer = {reading->source->log->pid, PEEK(chunk->tid), ""};
    uint8_t name[4 * sizeof chunk->name];
    bool is_text = text_copy(name, (const uint8_t *)chunk->name, sizeof chunk->name - 1) - name ==
                   (ptrdiff_t)strnlen(chunk->name, sizeof chunk->name - 1) + 1;
    /* The kernel may have cut it in a character. */
    for (size_t i = 0; i < sizeof writer.name - 1 && name[i]; i++)
        writer.name[i] = is_text || name[i] < 0x80 ? name[i] : '?';
    return writer;
}

/* When the earliest event of any other chunk was. */
static uint64_t runner_up(void) {
    return MIN(queue_count > 1 ? queue[1].next_ticks : NEVER,
               queue_count > 2 ? queue[2].next_ticks : NEVER);
}

/* Copies events up to the next silence, and returns how many bytes that was. Once files are short,
 * it stops where another thread is next, so that they can share one. */
static size_t copy_run(struct reading *reading) {
    struct source *source = reading->source;
    const struct writer_context writer = writer_of(reading);
    const uint8_t *events = chunk_of(reading)->events, *end = events + reading->used;
    const uint8_t *first = events + source->chunks[reading->index].read, *at = first;
    struct event_stream *stream = NULL;
    uint64_t last_ticks = NEVER;
    for (struct chunk_event event; at + sizeof event <= end; at += sizeof event + event.size) {
        memcpy(&event, at, sizeof event);
        SIGNAL_FENCE(); /* the copy is what counts: the compiler may not go back to the original */
        const uint8_t *fields = at + sizeof event;
        unsigned number = event.tag % MAX_TRACEPOINTS, variant = event.tag / MAX_TRACEPOINTS;
        struct source_tracepoint *tracepoint =
            number < source->tracepoint_capacity ? &source->tracepoints[number] : NULL;
        if (unlikely(!tracepoint || !tracepoint->type || event.size > end - fields)) {
            if (!source->log->is_stalled) /* else its description is behind an unfinished record */
                source->garbled++, at = end;
            reading->used = at - events;
            reading->state = source->log->is_stalled ? CHUNK_OPEN : reading->state;
            break;
        }
        if (unlikely(!tracepoint->wanted))
            continue;
        uint64_t time = clock_convert(event.ticks);
        if (stream && unlikely(time - stream->last > SILENCE_NS || event.ticks > last_ticks))
            break;
        if (unlikely(!stream || !stream_can_take(stream, time))) {
            stream = stream_for(&writer, time);
            last_ticks = stream->number >= FIRST_SPARE_STREAM ? runner_up() : NEVER;
        }

        struct type *type = tracepoint->type;
        uint8_t *out = stream_fields(stream);
        variant = tracepoint->record ? variant : VARIANT_END;
        if (likely(!variant && !type->description.has_runs &&
                   event.size == type->description.fixed_size && event.size <= FAST_COPY_BYTES &&
                   end - fields >= FAST_COPY_BYTES))
            out = (uint8_t *)memcpy(out, fields, FAST_COPY_BYTES) + event.size;
        else if (event.size <= (LARGEST_EVENT_BYTES - MAX_EVENT_RUN_BYTES) / 4 - 64)
            out = copy_any(out, (struct cursor){fields, fields + event.size, false}, source, type,
                           variant, time);
        else
            out = NULL;
        uint16_t id = out ? type_id(type, variant) : 0;
        if (likely(id))
            stream_commit(stream, id, time, out);
        *(id ? &tracepoint->recorded : &source->garbled) += 1;
        tracepoint->cut += variant & VARIANT_CUT;
    }
    source->chunks[reading->index].read = at - events;
    return at - first;
}

static enum drained drain(size_t limit) {
    queue_count = 0;
    for (struct source *source = sources; source; source = source->next)
        gather(source);
    if (!queue_count)
        return DRAINED_NOTHING;
    clock_mark();
    for (size_t i = queue_count / 2; i--;)
        sift_down(i);
    for (size_t done = 0; queue_count && done < limit; sift_down(0)) {
        done += copy_run(queue);
        if (!look_ahead(queue))
            *queue = queue[--queue_count];
    }
    return queue_count ? DRAINED_SOME : DRAINED_ALL;
}

enum drained drain_events(void) {
    return drain(BYTES_AT_A_TIME);
}

/* The first round may only learn of new chunks. */
void drain_all_events(void) {
    drain(SIZE_MAX);
    drain(SIZE_MAX);
}
