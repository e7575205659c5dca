#include "tracepoints.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/deep.h"
#include "elf/object.h"
#include "elf/rebind.h"
#include "emit.h"
#include "heap/pools.h"
#include "image/channel.h"
#include "image/config.h"
#include "image/image.h"
#include "libc_events.h"
#include "scan/ignored.h"

#define ASK_WITH_BUFFER 0x46540000 /* the same as no question, for Python's os.confstr */
#define BUCKETS 256
#define PATIENCE_NS (10 * SECOND_NS) /* the holder may wait long for a CPU among many threads */

static struct tracepoint *tracepoints, *buckets[BUCKETS];
static uint32_t next_number;
static uint8_t *switches;
bool tracepoints_reach_lttng;

static size_t switches_size(void) {
    return ALIGN_UP((size_t)MAX_TRACEPOINTS, page_size);
}

/* The collector may not have heard of this image yet, and so not have told it. */
static void look_for_changed_rules(void) {
    arch_stat socket;
    if (sys_stat(config.socket, &socket, 0) == 0 && socket.st_mode & SOCKET_RULES_CHANGED)
        POKE(segment->rules_changed, true);
}

static bool share_switches(void) {
    look_for_changed_rules();
    struct switches_record *record = channel_claim(switches_size() + 2 * page_size, NULL);
    if (!record)
        return false;
    uint8_t *fresh = (uint8_t *)ALIGN_UP((uintptr_t)(record + 1), page_size);
    record->first = fresh - (uint8_t *)record;
    if (switches)
        memcpy(fresh, switches, next_number);
    long place = SYS(mremap, fresh, 0, switches_size(),
                     MREMAP_MAYMOVE | (switches ? MREMAP_FIXED : 0), switches);
    if (!sys_failed(place))
        STORE(switches, (uint8_t *)place);
    channel_commit(&record->header, RECORD_SWITCHES);
    return !sys_failed(place);
}

static void announce(struct tracepoint *tracepoint) {
    struct tracepoint_record *record = channel_claim(sizeof *record + tracepoint->size, NULL);
    if ((tracepoint->record = record)) {
        record->number = tracepoint->number;
        record->constant_count = tracepoint->description.constant_count;
        memcpy(record->constants, tracepoint->constants, tracepoint->size);
        channel_commit(&record->header, RECORD_TRACEPOINT);
    }
}

/* Once the rules have changed, the collector decides, and until it has, nothing may be lost. */
static uint8_t decide(const struct description *description) {
    return PEEK(segment->rules_changed)
               ? rules_apply(config.selectors, description, text_matches) | SWITCH_ON
               : rules_decide(config.selectors, description, text_matches);
}

static void bind_filter(struct tracepoint *tracepoint) {
    const struct description *description = &tracepoint->description;
    const char *text = (const char *)(tracepoint->constants + description->constant_count);
    if (!filtering_bind(&tracepoint->filter, description, text))
        FETCH_ADD(segment->sites_refused, 1);
    tracepoint->needs_care = description->has_runs || tracepoint->filter;
}

void tracepoints_look_for_lttng(void) {
    if (!(config.flags & CONFIG_EVENTS))
        return;
    const struct link_map *object = tracepoints_reach_lttng ? NULL : object_first();
    while (object && !text_after(text_basename(object->l_name), "liblttng-ust.so"))
        object = object->l_next;
    POKE(segment->has_lttng, object != NULL);
}

void tracepoints_begin_image(void) {
    if (!(config.flags & CONFIG_EVENTS))
        return;
    if (!image->by_fork) {
        emit_init();
        tracepoints_look_for_lttng();
    }
    if (switches && !share_switches())
        next_number = MAX_TRACEPOINTS; /* a new one would set a switch of the parent's */
    for (struct tracepoint *tracepoint = tracepoints; tracepoint; tracepoint = tracepoint->next) {
        if (image->by_attach) {
            bind_filter(tracepoint);
            switches[tracepoint->number] = decide(&tracepoint->description);
        }
        announce(tracepoint);
    }
    emit_begin_image();
    libc_events_begin();
}

void tracepoints_after_fork(void) {
    if (PEEK(switches)) {
        emit_leave_parent();
        image_begin();
    }
}

void tracepoints_switch_off(void) {
    if (switches)
        sys_map(switches, switches_size(), PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1);
}

static struct tracepoint *add(const struct forktail_question_1 *question,
                              const struct description *description, uint64_t hash) {
    size_t constants = description->constant_count * sizeof(uint64_t);
    size_t size = constants + strlen(question->description) + 1;
    if (next_number + 2 > MAX_TRACEPOINTS || (!switches && !share_switches()))
        return NULL;
    struct tracepoint *tracepoint = arena_take(sizeof *tracepoint + size);
    if (!tracepoint)
        return NULL;
    uint32_t number = next_number;
    next_number += 1 + (description->kind == KIND_SPAN);
    *tracepoint = (struct tracepoint){*description, number,      &switches[number],
                                      NULL,         tracepoints, buckets[hash % BUCKETS],
                                      hash,         .size = size};
    memcpy(tracepoint->constants, question->constants, constants);
    memcpy((char *)tracepoint->constants + constants, question->description, size - constants);
    bind_filter(tracepoint);
    switches[number] = decide(description);
    announce(tracepoint);
    /* In this order, a fork child has announced all that it finds. */
    STORE(tracepoints, tracepoint);
    STORE(buckets[hash % BUCKETS], tracepoint);
    return tracepoint;
}

static struct tracepoint *find_or_add(const struct forktail_question_1 *question) {
    struct description description;
    if (!description_parse(question->description, &description))
        return NULL;
    uint64_t hash = hash_bytes(1, question->description, strlen(question->description));
    hash = hash_bytes(hash, question->constants, description.constant_count * sizeof(uint64_t));
    struct tracepoint *tracepoint = buckets[hash % BUCKETS];
    while (tracepoint && tracepoint->hash != hash)
        tracepoint = tracepoint->same_bucket;
    return tracepoint ? tracepoint : add(question, &description, hash);
}

bool tracepoints_are_recorded(void) {
    return image_begin() && config.flags & CONFIG_EVENTS && !PEEK(segment->closed);
}

bool tracepoints_want(const char *text) {
    struct description description;
    if (!switches)
        look_for_changed_rules();
    return description_parse(text, &description) && decide(&description);
}

struct request {
    const struct forktail_question_1 *question;
    bool is_answered;
};

static void serve(void *context) {
    struct request *request = context;
    const struct forktail_question_1 *question = request->question;
    bool locked = lock_take(&image->tracepoint_lock, PATIENCE_NS);
    struct tracepoint *tracepoint = locked ? find_or_add(question) : NULL;
    struct forktail_site_1 *site = question->site;
    if (tracepoint && !site->on) {
        site->handle = tracepoint;
        site->emit = emit;
        site->end = emit_end;
        STORE(site->on, tracepoint->on);
    }
    if (locked)
        lock_release(&image->tracepoint_lock);
    if (!tracepoint)
        FETCH_ADD(segment->sites_refused, 1);
    request->is_answered = tracepoint || !locked;
}

bool tracepoints_answer(const struct forktail_question_1 *question) {
    struct request request = {question, false};
    if (tracepoints_are_recorded())
        deep_call(serve, &request);
    return request.is_answered;
}

static __typeof__(&confstr) real_confstr(void) {
    return NEXT(confstr);
}

/* Under another name in C, since libc's declaration says that the buffer is only written to. With
 * no question, the answer is whether tracepoints are recorded at all. */
EXPORT size_t answer(int name, void *buffer, size_t size) __asm__("confstr");
size_t answer(int name, void *buffer, size_t size) {
    size_t pooled;
    if (name == FORKTAIL_ASK_1 && buffer)
        return pools_answer(buffer, &pooled) || ignored_answer(buffer, &pooled)
                   ? pooled
                   : tracepoints_answer(buffer);
    if ((name == FORKTAIL_ASK_1 || name == ASK_WITH_BUFFER) && tracepoints_are_recorded()) {
        if (buffer && size)
            *(char *)buffer = 0;
        return 1;
    }
    return real_confstr()(name, buffer, size);
}

void tracepoints_prepare_for_deepbind(void) {
    static uint32_t prepared;
    if (!(config.flags & CONFIG_EVENTS) || !SWAP_IF(prepared, 0, 1))
        return;
    struct rebinding libcs = {"confstr", answer, definition_after_agent("confstr"), real_confstr()};
    if (libcs.definition.object)
        rebind_symbols(&libcs, 1);
}
