#include "emit.h"

#include <linux/prctl.h>
#include <sys/mman.h>
#include <time.h>

#include "base/deep.h"
#include "elf/object.h"
#include "event_stack.h"
#include "image/channel.h"
#include "image/clock.h"
#include "image/config.h"
#include "image/image.h"
#include "pool.h"
#include "ticks.h"
#include "tracepoints.h"

/* A signal handler that interrupts an event writes to a chunk of its own. */
#define DEEPEST_NESTING 4
#define WORD 8

typedef uint64_t loose_word __attribute__((aligned(1), may_alias));

static __thread struct writer {
    uint32_t generation; /* the image's, while `chunks` are of its segment */
    int lender;          /* its own number, for its vfork children, which cannot learn it */
    uint8_t depth;
    bool has_written;
    struct chunk *chunks[DEEPEST_NESTING];
} writer __attribute__((tls_model("initial-exec")));

static uint32_t last_generation;
static int (*read_clock)(clockid_t clock, struct sys_time *time); /* NULL if ticks will do */

void emit_init(void) {
    /* libc's own, whatever else is preloaded to make up the time. */
    const struct link_map *libc = definition_after_agent(LIBC_MARK).object;
    read_clock = NULL;
    if (!(config.flags & CONFIG_TICKS))
        read_clock =
            definition_address((struct definition){libc, object_lookup(libc, "clock_gettime")});
}

void emit_begin_image(void) {
    pool_begin_image();
    STORE(image->event_generation, ++last_generation);
}

void emit_leave_parent(void) {
    for (unsigned depth = 0; depth < writer.depth; depth++) {
        uintptr_t chunk = (uintptr_t)writer.chunks[depth], first = ALIGN_DOWN(chunk, page_size);
        if (chunk)
            sys_map((void *)first, chunk + sizeof(struct chunk) - first, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1);
    }
}

void emit_before_vfork(void) {
    if (config.flags & CONFIG_EVENTS && image_is_mine())
        writer.lender = SYS(gettid);
}

static int no_clock(clockid_t clock, struct sys_time *time) {
    (void)clock;
    *time = (struct sys_time){.nanoseconds = 1};
    return 0;
}

void emit_lose_clock(void) {
    POKE(read_clock, no_clock);
    if (image->event_generation) /* so that every thread asks for a chunk, and is refused */
        STORE(image->event_generation, ++last_generation);
}

static NOINLINE uint64_t clock_now(void) {
    struct sys_time time = {0};
    __typeof__(read_clock) reader = PEEK(read_clock); /* an attach may have changed it just now */
    if (reader)
        reader(CLOCK_MONOTONIC, &time);
    uint64_t offset = reader && reader != no_clock ? clock_offset : 0;
    return time.seconds * SECOND_NS + time.nanoseconds - offset;
}

ALWAYS_INLINE uint64_t now(void) {
    return likely(!read_clock) ? ticks_now() : clock_now();
}

static void take_chunk(void *context) {
    struct chunk **place = context;
    if (writer.generation != image->event_generation)
        writer = (struct writer){image->event_generation, writer.lender, .depth = writer.depth};
    if (*place)
        pool_seal(*place);
    *place = NULL;
    if (image->connected)
        *place =
            pool_take(SYS(getpid) == image->pid ? SYS(gettid) : writer.lender, !writer.has_written);
    writer.has_written |= *place != NULL;
}

/* Signals are blocked, so that a handler's fork cannot leave this in its parent's segment. */
static COLD struct chunk *next_chunk(unsigned depth) {
    if (!image_begin() || PEEK(segment->closed) || read_clock == no_clock)
        return NULL;
    bool is_stale = writer.generation != image->event_generation;
    if (!is_stale && !writer.chunks[depth] && writer.has_written && pool_is_exhausted())
        return NULL;
    deep_call(take_chunk, &writer.chunks[depth]);
    return writer.chunks[depth];
}

static COLD void count_dropped(const struct tracepoint *tracepoint) {
    if (image->connected)
        FETCH_ADD(*(tracepoint->record ? &tracepoint->record->dropped : &segment->sites_refused),
                  1);
}

/* Handlers that jumped out never left. Their chunks are as good as any. */
ALWAYS_INLINE unsigned deepen(void) {
    unsigned depth = writer.depth % DEEPEST_NESTING;
    writer.depth = depth + 1;
    SIGNAL_FENCE();
    return depth;
}

/* Returns a chunk with room for `size` bytes, or NULL. Either way, leave() must follow. */
ALWAYS_INLINE struct chunk *enter(const struct tracepoint *tracepoint, size_t size,
                                  unsigned *depth) {
    *depth = deepen();
    bool is_stale = writer.generation != PEEK(image->event_generation);
    SIGNAL_FENCE(); /* a handler may renew the writer, and must not vouch for a chunk read before */
    struct chunk *chunk = writer.chunks[*depth];
    if (unlikely(is_stale || !chunk || chunk->used + size > sizeof chunk->events))
        chunk = next_chunk(*depth);
    if (likely(chunk && tracepoint->record))
        return chunk;
    count_dropped(tracepoint);
    return NULL;
}

ALWAYS_INLINE void leave(unsigned depth) {
    SIGNAL_FENCE();
    writer.depth = depth;
}

ALWAYS_INLINE void commit(struct chunk *chunk, struct chunk_event *event, unsigned tag,
                          uint64_t ticks, const uint8_t *end) {
    *event = (struct chunk_event){tag, end - (uint8_t *)(event + 1), ticks};
    STORE(chunk->used, end - chunk->events);
}

ALWAYS_INLINE uint64_t emit_fixed(const struct tracepoint *tracepoint, unsigned number,
                                  const struct field *fields, size_t count, size_t size,
                                  const uint64_t *words) {
    unsigned depth;
    struct chunk *chunk = enter(tracepoint, sizeof(struct chunk_event) + size + WORD, &depth);
    uint64_t ticks = now();
    if (likely(chunk)) {
        struct chunk_event *event = (struct chunk_event *)(chunk->events + chunk->used);
        uint8_t *at = (uint8_t *)(event + 1);
        for (size_t i = 0; i < count; at += fields[i++].size) /* the low bytes come first */
            *(loose_word *)at = words[i];
        commit(chunk, event, number, ticks, at);
    }
    leave(depth);
    return ticks;
}

#define NULL_TEXT "(null)"
/* LTTng reads nothing of what is too large for its buffers, so a length past this may be false. */
#define LONGEST_READ_BY_LTTNG (512u << 10)

/* How many items of a run are kept. Adds to `cut` the bytes that do not fit in `room`. */
static uint16_t measure(const struct field *field, const uint64_t *words, size_t room,
                        bool is_lttng, uint64_t *cut) {
    const char *items = (const char *)(uintptr_t)words[0];
    uint64_t most = words[1] > INT64_MAX && !is_lttng ? 0 : words[1], count = most;
    if (field->is_hidden)
        return 0;
    if (!items && field->type == 's')
        return sizeof NULL_TEXT - 1;
    if (!items && !field->is_fixed)
        return 0;
    if (!items || (is_lttng && field->is_counted && most > LONGEST_READ_BY_LTTNG / field->size))
        room = 0;
    else if (field->type == 's')
        for (count = 0; count < most && items[count];)
            count++;
    room = is_lttng ? room : MIN(room, MAX_RUN_BYTES);
    uint64_t kept = MIN(count, field->is_fixed ? field->fixed_count : UINT16_MAX);
    if (kept * field->size > room)
        kept = room / field->size;
    for (int i = 0; i < 3 && field->type == 's' && kept && kept < count; i++)
        kept -= (items[kept] & 0xc0) == 0x80; /* not in the middle of a character */
    *cut += MIN(count - kept, UINT32_MAX) * field->size;
    return kept;
}

static NOINLINE uint64_t emit_any(const struct tracepoint *tracepoint, const uint64_t *words) {
    const struct description *description = &tracepoint->description;
    const struct field *fields = description->fields;
    uint16_t counts[MAX_FIELDS];
    uint64_t cut = 0;
    size_t size = 0;
    for (size_t i = 0, word = 0; i < description->field_count; word += 1 + fields[i++].is_run) {
        if (fields[i].is_run) {
            counts[i] = measure(&fields[i], words + word,
                                MAX_EVENT_RUN_BYTES - MIN(size, MAX_EVENT_RUN_BYTES),
                                description->is_lttng, &cut);
            size += sizeof counts[i] + counts[i] * fields[i].size;
        }
    }
    bool has_stack = PEEK(*tracepoint->on) & SWITCH_STACK;
    size += sizeof(struct chunk_event) + description->fixed_size + WORD;
    unsigned depth;
    struct chunk *chunk = enter(tracepoint, size + has_stack * EVENT_STACK_BYTES, &depth);
    uint64_t ticks = now();
    if (chunk) {
        struct chunk_event *event = (struct chunk_event *)(chunk->events + chunk->used);
        uint8_t *at = (uint8_t *)(event + 1);
        for (size_t i = 0; i < description->field_count; words += 1 + fields[i++].is_run) {
            size_t bytes = fields[i].is_run ? counts[i] * fields[i].size : 0;
            *(loose_word *)at = fields[i].is_run ? counts[i] : *words;
            at += fields[i].is_run ? sizeof counts[i] : fields[i].size;
            if (bytes)
                at = (uint8_t *)memcpy(
                         at, (uintptr_t)*words ? (const char *)(uintptr_t)*words : NULL_TEXT,
                         bytes) +
                     bytes;
        }
        if (cut)
            *(loose_word *)at = MIN(cut, UINT32_MAX), at += sizeof(uint32_t);
        unsigned tag = tracepoint->number | (cut ? EVENT_IS_CUT : 0) | has_stack * EVENT_HAS_STACK;
        commit(chunk, event, tag, ticks, has_stack ? event_stack_write(at) : at);
    }
    leave(depth);
    return ticks;
}

static NOINLINE uint64_t emit_with_care(const struct tracepoint *tracepoint,
                                        const uint64_t *words) {
    const struct filter *filter = LOAD(tracepoint->filter);
    return !filter || filtering_passes(filter, words) ? emit_any(tracepoint, words) : 0;
}

uint64_t emit(const void *handle, const uint64_t *words) {
    const struct tracepoint *tracepoint = handle;
    const struct description *description = &tracepoint->description;
    if (unlikely(tracepoint->needs_care || PEEK(*tracepoint->on) & SWITCH_STACK))
        return emit_with_care(tracepoint, words);
    return emit_fixed(tracepoint, tracepoint->number, description->fields, description->field_count,
                      description->fixed_size, words);
}

void emit_end(const void *handle, uint64_t began) {
    const struct tracepoint *tracepoint = handle;
    if (!began) /* it was filtered out */
        return;
    emit_fixed(tracepoint, tracepoint->number + 1, &(struct field){.size = WORD}, 1, WORD, &began);
}

void emit_renamed(void) {
    char name[sizeof writer.chunks[0]->name] = "";
    unsigned depth = deepen();
    if (writer.generation == image->event_generation && writer.chunks[depth] &&
        SYS(prctl, PR_GET_NAME, name) == 0 && !text_equal(name, writer.chunks[depth]->name))
        next_chunk(depth);
    leave(depth);
}
