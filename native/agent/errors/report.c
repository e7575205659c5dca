#include "report.h"

#include <linux/prctl.h>

#include "base/arena.h"
#include "base/deep.h"
#include "image/channel.h"
#include "image/clock.h"
#include "image/image.h"
#include "python/weaver.h"

#define MOST_MISTAKES 1024
#define SLOTS (2 * MOST_MISTAKES)

struct known_errors {
    uint32_t count;
    struct entry {
        uint64_t key WIDE_ALIGNED;
        struct error_record *record; /* is stored last */
        uint32_t is_taken;
    } entries[SLOTS];
};

static void count_up(uint32_t *count) {
    if (PEEK(*count) < INT32_MAX)
        FETCH_ADD(*count, 1);
}

bool errors_count_again(uint64_t key) {
    struct known_errors *known = LOAD(image->errors);
    if (!known)
        return false;
    for (size_t at = key % SLOTS; LOAD(known->entries[at].is_taken); at = (at + 1) % SLOTS) {
        struct error_record *record = LOAD(known->entries[at].record);
        if (record && known->entries[at].key == key) {
            count_up(&record->count);
            return true;
        }
    }
    if (LOAD(known->count) < MOST_MISTAKES)
        return false;
    count_up(&segment->errors_dropped);
    return true;
}

/* Two threads may each add the same mistake. The reader joins them. */
static void remember(uint64_t key, struct error_record *record) {
    if (!LOAD(image->errors))
        SWAP_IF(image->errors, NULL, arena_take(sizeof *image->errors));
    struct known_errors *known = LOAD(image->errors);
    if (!known || FETCH_ADD(known->count, 1) >= MOST_MISTAKES)
        return;
    size_t at = key % SLOTS;
    while (!SWAP_IF(known->entries[at].is_taken, 0, 1))
        at = (at + 1) % SLOTS;
    known->entries[at].key = key;
    STORE(known->entries[at].record, record);
}

/* Stores up to `room` frames backwards from `end`, unless that is NULL. Returns how many. */
static unsigned unwind(const struct registers *from, bool is_own, uint64_t *end, unsigned room,
                       uint16_t *ending) {
    struct weaver weaver;
    weaver_init(&weaver, is_own);
    weaver.unwinder.registers = *from;
    unsigned depth = 0;
    uint64_t frame;
    bool more;
    for (unsigned steps = 0; (more = weaver_next(&weaver, &frame)) && steps < 2 * STACK_MAX_FRAMES;
         steps++) {
        if (frame == FRAME_HIDDEN)
            continue;
        if (depth == room)
            break;
        depth++;
        if (end)
            *--end = frame;
    }
    *ending = more ? STACK_TOO_DEEP : weaver_ending(&weaver);
    weaver_deinit(&weaver);
    return depth;
}

/* The caller commits it. */
static struct error_record *claim(const struct registers *from, bool is_own, size_t text_bytes) {
    uint16_t ending = STACK_BAD_FRAME;
    unsigned depth = from ? unwind(from, is_own, NULL, STACK_MAX_FRAMES, &ending) : 0;
    struct error_record *record =
        channel_claim(ALIGN_UP(sizeof *record + 8 * depth + text_bytes, 8), NULL);
    if (!record) {
        count_up(&segment->errors_dropped);
        return NULL;
    }
    record->time_ns = clock_stamp();
    record->count = 1;
    record->depth = depth;
    record->end = ending;
    if (depth && unwind(from, is_own, record->frames + depth, depth, &ending) != depth)
        record->end = STACK_BAD_FRAME; /* another thread has written over it meanwhile */
    return record;
}

static struct error_record *report(const struct error_facts *facts, const struct registers *from,
                                   const char *message, const char *exception) {
    size_t lengths[] = {strlen(message), strlen(exception)};
    struct error_record *record =
        image_begin() && image_is_mine() ? claim(from, true, lengths[0] + lengths[1] + 2) : NULL;
    if (!record)
        return NULL;
    record->facts = *facts;
    record->tid = SYS(gettid);
    SYS(prctl, PR_GET_NAME, record->thread);
    char *text = (char *)(record->frames + record->depth);
    memcpy(text, message, lengths[0]);
    memcpy(text + lengths[0] + 1, exception, lengths[1]);
    channel_commit(&record->header, RECORD_ERROR);
    return record;
}

struct mistake {
    uint64_t key;
    const struct error_facts *facts;
    const struct registers *from;
};

static void report_mistake(void *context) {
    const struct mistake *mistake = context;
    struct registers here = {0};
    arch_capture(&here);
    struct error_record *record =
        report(mistake->facts, mistake->from ? mistake->from : &here, "", "");
    if (record)
        remember(mistake->key, record);
}

void errors_report(uint64_t key, const struct error_facts *facts, const struct registers *from) {
    if (!errors_count_again(key))
        deep_call(report_mistake, &(struct mistake){key, facts, from});
}

void errors_report_crash(const struct error_facts *facts, const struct registers *from,
                         const char *message, const char *exception) {
    report(facts, from, message ? message : "", exception ? exception : "");
}

void errors_report_thread(int tid, const char *name, const struct registers *from,
                          enum cause cause) {
    struct error_record *record = claim(from, tid == SYS(gettid), 0);
    if (!record)
        return;
    record->tid = tid;
    record->cause = cause;
    memcpy(record->thread, name, MIN(strlen(name), sizeof record->thread - 1));
    channel_commit(&record->header, RECORD_ERROR_THREAD);
}
