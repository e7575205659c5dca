#include "overflow.h"

#include <stdlib.h>
#include <string.h>

#include "send/link.h"
#include "send/settings.h"
#include "send/spool.h"

#define CAUSE "spool-full"

static struct held {
    struct held *next;
    enum stream stream;
    uint32_t image;
    size_t size;
    uint8_t bytes[];
} *held, **after_held = &held;

static uint64_t unreported[BULKS], total;
static bool is_reporting;
static size_t overshoot; /* by the latest bulk, which must not use up the others' quarter */

/* In a long burst the loop does not run, and acknowledgements may be waiting to be read. */
static bool is_below(size_t limit) {
    static uint64_t looked_at;
    if (spool.bytes >= limit && now_ns() - looked_at >= MILLISECOND_NS / 4) {
        link_advance();
        looked_at = now_ns();
    }
    if (spool.bytes >= limit)
        spool_spill();
    return spool.bytes < limit;
}

bool overflow_has_room(void) {
    return !sending.is_on || is_below(sending.spool_bytes + overshoot);
}

bool overflow_admits_bulk(enum bulk bulk, uint64_t count, size_t size) {
    size_t limit = sending.spool_bytes - sending.spool_bytes / 4;
    if (!sending.is_on)
        return true;
    if (is_below(limit)) {
        overshoot = MAX(spool.bytes + size, limit) - limit;
        return true;
    }
    unreported[bulk] += count;
    total += count;
    return false;
}

static void discard(enum stream stream) {
    if (stream != STREAM_SPARE) { /* which has only second copies */
        trace_count_discarded(stream);
        total++;
    }
}

static uint32_t image_of(enum event id, const uint8_t *event) {
    uint32_t image;
    memcpy(&image, event + EVENT_HEAD_BYTES + (id == EVENT_stacks ? 0 : sizeof(uint64_t)), 4);
    return image;
}

static void hold(enum stream stream, uint32_t image, const uint8_t *event, size_t size) {
    struct held *new = *after_held = allocate(sizeof *new + size);
    *new = (struct held){NULL, stream, image, size};
    memcpy(new->bytes, event, size);
    after_held = &new->next;
}

static void forget(uint32_t image) {
    after_held = &held;
    for (struct held *each; (each = *after_held);) {
        if (each->image != image) {
            after_held = &each->next;
            continue;
        }
        discard(each->stream);
        *after_held = each->next;
        free(each);
    }
}

static void release(void) {
    for (struct held *each; (each = held); free(each)) {
        trace_put(each->stream, each->bytes, each->size);
        held = each->next;
    }
    after_held = &held;
}

static bool is_said_once(enum event id) {
    return id == EVENT_recording_start || id == EVENT_recording_end || id == EVENT_binary ||
           id == EVENT_locations || id == EVENT_functions || id == EVENT_label ||
           id == EVENT_event_stack || id == EVENT_tracepoint || id == EVENT_heap_sampling ||
           id == EVENT_binary_name || id == EVENT_rule_text || id == EVENT_filter ||
           id == EVENT_filter_use || id == EVENT_tracepoint_absent;
}

void overflow_sort(enum stream stream, const uint8_t *event, size_t size) {
    uint16_t id;
    memcpy(&id, event, sizeof id);
    if (is_said_once(id) || is_reporting || id == EVENT_samples /* admitted already */) {
        trace_put(stream, event, size);
    } else if (overflow_has_room()) {
        release();
        trace_put(stream, event, size);
    } else if (id == EVENT_image_start || id == EVENT_stacks) {
        hold(stream, image_of(id, event), event, size);
    } else {
        discard(stream);
        if (id == EVENT_image_end)
            forget(image_of(id, event));
    }
}

void overflow_report(bool is_last) {
    if (!total || !(is_last || overflow_has_room()))
        return;
    is_reporting = true;
    send_events_loss(0, 0, CAUSE, unreported[BULK_TRACEPOINTS]);
    if (unreported[BULK_SAMPLES])
        send_cpu_loss(now_ns(), 0, CAUSE, unreported[BULK_SAMPLES]);
    memset(unreported, 0, sizeof unreported);
    is_reporting = false;
}

uint64_t overflow_total(void) {
    return total;
}
