#include "notices.h"

#include <string.h>

#include "output/trace.h"

void (*notices_on_child)(pid_t pid);

const char *cause_name(uint32_t cause) {
    static const char *const names[] = {
#define X(name, text) text,
        CAUSES(X)
#undef X
    };
    return cause < COUNT_OF(names) ? names[cause] : "unknown";
}

static void translate(struct notice_reader *reader, struct notice *notice) {
    uint64_t at = notice->time_ns;
    size_t length = MIN(notice->length, sizeof notice->text);
    notice->text[length ? length - 1 : 0] = 0;
    switch (notice->type) {
    case NOTICE_CHILD:
        event_begin_task(EVENT_task_fork, at, reader->image, notice->pid);
        PUT(int32_t, notice->value > 0 ? notice->value : reader->pid);
        event_send(STREAM_PROCESSES);
        break;
    case NOTICE_EXEC:
        event_begin_task(EVENT_exec_attempt, at, reader->image, notice->pid);
        put_string(cause_name(notice->value));
        put_string(notice->text);
        put_fields(notice->text + strlen(notice->text) + 1, notice->text + length);
        event_send(STREAM_PROCESSES);
        break;
    case NOTICE_EXEC_FAILED:
        event_begin_task(EVENT_exec_failure, at, reader->image, notice->pid);
        event_send(STREAM_PROCESSES);
        break;
    case NOTICE_STATUS:
        reader->status_known |= notice->pid == reader->pid;
        send_status(at, reader->image, notice->pid, notice->value);
        break;
    case NOTICE_REAPED:
        event_begin_task(EVENT_task_reaped, at, reader->image, notice->pid);
        PUT(int32_t,
            notice->value & ~(REAPED_IS_COUNTED | REAPED_IS_SHARED | REAPED_MAY_BE_VFORKED));
        PUT(uint8_t, !!(notice->value & REAPED_IS_COUNTED));
        PUT(uint8_t, !!(notice->value & REAPED_IS_SHARED));
        PUT(uint8_t, !!(notice->value & REAPED_MAY_BE_VFORKED));
        event_send(STREAM_PROCESSES);
        break;
    case NOTICE_CHILDREN:
        event_begin_task(EVENT_task_children, at, reader->image, notice->pid);
        PUT(uint8_t, !!(notice->value & CHILDREN_REAPED));
        PUT(uint8_t, !!(notice->value & CHILDREN_LEFT));
        PUT(uint8_t, !!(notice->value & CHILDREN_IN_WORDEXP));
        PUT(uint8_t, !!(notice->value & CHILDREN_MAY_BE_ORPHAN));
        PUT(uint8_t, !!(notice->value & CHILDREN_FAILED));
        PUT(uint8_t, !!(notice->value & CHILDREN_SHARED));
        event_send(STREAM_PROCESSES);
        break;
    case NOTICE_NAME:
        send_text(EVENT_task_name, at, reader->image, notice->pid, notice->text);
        break;
    case NOTICE_CALLS_CUT:
        send_cpu_loss(at, reader->pid, "call-cut", (uint32_t)notice->value);
        break;
    case NOTICE_UNRECORDED:
        send_text(EVENT_task_unrecorded, at, reader->image, notice->pid, cause_name(notice->value));
    }
    if (notices_on_child && (notice->type == NOTICE_CHILD || notice->type == NOTICE_EXEC))
        notices_on_child(notice->pid);
}

void notices_read_record(struct notice_reader *reader, const struct notice_record *record,
                         size_t size) {
    struct notice_record copy = {0};
    memcpy(&copy, record, MIN(size, sizeof copy));
    translate(reader, &copy.notice);
}

bool notices_drain(struct notice_reader *reader, struct segment *segment) {
    uint32_t dropped = PEEK(segment->notices_dropped);
    if (dropped != reader->seen_dropped) {
        event_begin(EVENT_tasks_lost);
        PUT(uint64_t, dropped - reader->seen_dropped);
        event_send(STREAM_PROCESSES);
        reader->seen_dropped = dropped;
    }
    /* Writers take the lowest free slot, so stopping once all that were posted have been seen keeps
     * to the first page. A notice may be ready before it is counted, hence the signed difference.
     */
    uint32_t before = reader->seen;
    for (size_t i = 0;
         i < COUNT_OF(segment->notices) &&
         (int32_t)(__atomic_load_n(&segment->notices_posted, __ATOMIC_SEQ_CST) - reader->seen) > 0;
         i++) {
        struct notice *slot = &segment->notices[i], copy;
        if (LOAD(slot->state) != NOTICE_READY)
            continue;
        memcpy(&copy, slot, sizeof copy);
        STORE(slot->state, NOTICE_FREE);
        translate(reader, &copy);
        reader->seen++;
    }
    return reader->seen != before;
}
