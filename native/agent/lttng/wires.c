#include "wires.h"

#include "base/arena.h"
#include "base/deep.h"
#include "base/text.h"
#include "connections.h"
#include "image/image.h"
#include "readers.h"
#include "tracing/emit.h"
#include "tracing/tracepoints.h"

#define BUCKETS 256
#define PATIENCE_NS (10 * SECOND_NS)

struct wire {
    struct ust_notifier notifier;
    const struct tracepoint *tracepoint;
    struct ust_listener listener;
    const struct ust_event *event;
    const void *owner;
    uint64_t name_hash;
    struct wire *next;
};

static struct wire *buckets[BUCKETS], *spare;

#define TAKE(type, values)                              \
    ({                                                  \
        type value;                                     \
        __builtin_memcpy(&value, values, sizeof value); \
        values += sizeof value;                         \
        value;                                          \
    })

static void send(const struct ust_notifier *notifier, const char *values) {
    const struct tracepoint *tracepoint = ((const struct wire *)notifier)->tracepoint;
    if (!PEEK(*tracepoint->on))
        return;
    size_t count = tracepoint->description.field_count;
    const struct field *field = tracepoint->description.fields;
    uint64_t words[2 * count + 1], *word = words;
    for (; count--; field++) {
        if (field->is_run) {
            word[1] = field->is_counted ? TAKE(unsigned long, values) : INT64_MAX;
            word[0] = TAKE(uintptr_t, values);
            if (!word[1]) /* empty text is no null string, wherever it points */
                word[0] = (uintptr_t)"";
            word += 2;
        } else if (unlikely(field->is_length)) {
            const char *next = values;
            *word++ = TAKE(unsigned long, next);
        } else if (unlikely(field->type == 'f' && field->size == sizeof(float))) {
            *word++ = forktail_f32_(TAKE(double, values));
        } else {
            *word++ = TAKE(uint64_t, values);
        }
    }
    emit(tracepoint, words);
}

/* For an event whose values are the words themselves. */
static void send_as_it_is(const struct ust_notifier *notifier, const char *values) {
    const struct tracepoint *tracepoint = ((const struct wire *)notifier)->tracepoint;
    if (PEEK(*tracepoint->on))
        emit(tracepoint, (const uint64_t *)(const void *)values);
}

/* A probe aligns its values only to a pointer's size. */
static bool is_plain(const struct description *description) {
    bool is_plain = sizeof(void *) == sizeof(uint64_t) && !description->has_runs;
    for (size_t i = 0; i < description->field_count; i++)
        is_plain &=
            description->fields[i].type != 'f' || description->fields[i].size != sizeof(float);
    return is_plain;
}

/* Several libraries may each have a copy of a provider, and every copy's probe is called. Only one
 * is listened to, or each event would be recorded twice. */
static void listen_to_one(uint64_t name_hash) {
    struct wire *chosen = NULL;
    for (struct wire *wire = buckets[name_hash % BUCKETS]; wire; wire = wire->next)
        if (wire->name_hash == name_hash && (!chosen || wire->listener.is_enabled))
            chosen = wire;
    if (chosen)
        STORE(chosen->listener.is_enabled, true);
}

/* Each step gets its input, and leaves its result, in `wire`. */
struct change {
    void (*step)(struct change *);
    struct wire *wire;
    const void *owner;
};

static void change_locked(void *context) {
    struct change *change = context;
    if (lock_take(&image->tracepoint_lock, PATIENCE_NS)) {
        change->step(change);
        lock_release(&image->tracepoint_lock);
    }
}

static struct wire *make(void (*step)(struct change *), struct wire *wire, const void *owner) {
    struct change change = {step, wire, owner};
    deep_call(change_locked, &change);
    return change.wire;
}

static void take_one(struct change *change) {
    change->wire = spare ? spare : arena_take(sizeof *spare);
    spare = spare ? spare->next : NULL;
}

static void give_back_all(struct change *change) {
    for (struct wire *wire; (wire = change->wire); spare = wire)
        change->wire = wire->next, wire->next = spare;
}

static void list_one(struct change *change) {
    struct wire *wire = change->wire, **bucket = &buckets[wire->name_hash % BUCKETS];
    wire->next = *bucket;
    STORE(*bucket, wire);
    listen_to_one(wire->name_hash);
}

static void unlist_all(struct change *change) {
    for (size_t i = 0; i < BUCKETS; i++) {
        for (struct wire **link = &buckets[i], *wire; (wire = *link);) {
            if (wire->owner != change->owner) {
                link = &wire->next;
                continue;
            }
            *link = wire->next;
            wire->next = change->wire;
            change->wire = wire;
            STORE(wire->listener.is_enabled, false);
            listen_to_one(wire->name_hash);
        }
    }
}

bool wire_add(const struct ust_event *event, const struct forktail_site_1 *site,
              const void *owner) {
    struct wire *wire = make(take_one, NULL, NULL);
    if (!wire)
        return false;
    uint64_t hash = hash_bytes(1, event->provider->name, strlen(event->provider->name) + 1);
    *wire = (struct wire){
        .notifier = {sizeof wire->notifier, &wire->listener, .wants_fields = true, .send = send},
        .tracepoint = site->handle,
        .listener = {sizeof wire->listener, .kind = UST_NOTIFIER, .notifier = &wire->notifier},
        .event = event,
        .owner = owner,
        .name_hash = hash_bytes(hash, event->name, strlen(event->name)),
    };
    if (is_plain(&wire->tracepoint->description))
        wire->notifier.send = send_as_it_is;
    bool is_connected = connection_make(event, &wire->listener);
    make(is_connected ? list_one : give_back_all, wire, NULL);
    return is_connected;
}

void wires_remove(const void *owner) {
    struct wire *wires = make(unlist_all, NULL, owner);
    if (!wires)
        return;
    for (struct wire *wire = wires; wire; wire = wire->next)
        connection_break(wire->event, &wire->listener);
    readers_wait();
    make(give_back_all, wires, NULL);
}
