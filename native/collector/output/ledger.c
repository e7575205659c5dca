#include "ledger.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/chunk.h"
#include "places.h"
#include "trace.h"

#define BUCKETS 8192
/* Of one kind about one process, which may rename itself or exec without end. */
#define LATEST 4
#define ALL UINT32_MAX

/* Where a task's events have these fields. */
enum { IMAGE = EVENT_HEAD_BYTES + 8, PID = IMAGE + 4, DETAILS = PID + 4 };

struct note {
    struct note *next; /* an older one */
    uint32_t size;
    uint16_t kind;
    uint8_t bytes[];
};

static struct topic {
    struct topic *next;
    struct note *notes;
    enum subject subject;
    uint32_t id, told_in;
    uint32_t open_images; /* of a process */
    uint32_t pid, ns_pid; /* of an image */
} *buckets[BUCKETS];

static struct topic **place_of(enum subject subject, uint32_t id) {
    struct topic **place = &buckets[(id + 1171 * subject) % BUCKETS];
    while (*place && ((*place)->subject != subject || (*place)->id != id))
        place = &(*place)->next;
    return place;
}

static uint32_t field(const uint8_t *event, size_t offset) {
    uint32_t value;
    memcpy(&value, event + offset, sizeof value);
    return value;
}

static void drop(struct topic **place) {
    struct topic *topic = *place;
    for (struct note *note; (note = topic->notes); free(note))
        topic->notes = note->next;
    *place = topic->next;
    free(topic);
}

void ledger_forget(enum subject subject, uint32_t id) {
    struct topic **place = place_of(subject, id);
    if (*place)
        drop(place);
}

/* The gaps that are told of once, and then hold for as long as their process or the recording. */
static bool is_lasting(const char *cause) {
    return *cause && strstr("privileged perf-denied ptrace-denied python-denied old-kernel "
                            "leak-sanitizer too-many-threads threads-missed cgroup-members "
                            "no-probes probes-refused probes-may-stop",
                            cause);
}

void ledger_note(const uint8_t *event, size_t size) {
    uint16_t kind;
    memcpy(&kind, event, sizeof kind);
    enum subject subject = OF_PROCESS;
    uint32_t id = size < EVENT_HEAD_BYTES + 4 ? 0 : field(event, EVENT_HEAD_BYTES), most = ALL;
    switch (kind) {
    case EVENT_recording_start:
    case EVENT_heap_sampling:
    case EVENT_cpu_online:
    case EVENT_rule_text:
    case EVENT_tracepoint:
    case EVENT_tracepoint_absent:
    case EVENT_filter:
    case EVENT_filter_use:
    case EVENT_event_stack:
        subject = OF_RECORDING, id = 0;
        break;
    case EVENT_binary:
    case EVENT_binary_name:
    case EVENT_python_interpreter:
        subject = OF_BINARY;
        break;
    case EVENT_python_function:
        subject = OF_FUNCTION;
        break;
    case EVENT_label:
        subject = OF_LOCATION;
        break;
    case EVENT_lock:
        subject = OF_LOCK, id = field(event, DETAILS);
        break;
    case EVENT_program_rules:
        subject = OF_IMAGE, most = 4 * LATEST;
        break;
    case EVENT_shared_memory:
        most = 1;
        /* fallthrough */
    case EVENT_heap_unknown:
        subject = OF_IMAGE, id = field(event, IMAGE);
        break;
    case EVENT_cpu_loss:
    case EVENT_events_loss:
        if (!is_lasting((const char *)event + DETAILS))
            return;
        /* fallthrough */
    case EVENT_task_fork:
    case EVENT_task_exec:
    case EVENT_task_binary:
    case EVENT_task_name:
    case EVENT_task_title:
    case EVENT_task_exit:
    case EVENT_task_status:
    case EVENT_task_reaped:
    case EVENT_task_unrecorded:
    case EVENT_task_seen:
    case EVENT_exec_attempt:
    case EVENT_exec_failure:
    case EVENT_image_start:
    case EVENT_image_end:
    case EVENT_agent_attach:
    case EVENT_cpu_time:
        id = field(event, PID), most = kind == EVENT_cpu_time ? 1 : LATEST;
        break;
    default:
        return;
    }
    if (subject == OF_PROCESS && kind != EVENT_image_end) {
        const struct topic *poster = *place_of(OF_IMAGE, field(event, IMAGE));
        if (poster && poster->pid != poster->ns_pid) { /* its pids are another namespace's */
            if (id != poster->ns_pid)
                return;
            id = poster->pid;
        }
    }

    struct topic **place = place_of(subject, id);
    if (!*place)
        *(*place = allocate(sizeof **place)) =
            (struct topic){.subject = subject, .id = id, .told_in = this_chunk.serial};
    struct topic *topic = *place;
    struct note *note = allocate(sizeof *note + size);
    *note = (struct note){topic->notes, size, kind};
    memcpy(note->bytes, event, size);
    topic->notes = note;
    for (struct note **link = &topic->notes; most != ALL && (note = *link); link = &note->next) {
        if (note->kind == kind && !most--) {
            *link = note->next;
            free(note);
            break;
        }
    }

    if (kind == EVENT_image_start) {
        topic->open_images++;
        place = place_of(OF_IMAGE, field(event, IMAGE));
        *(*place = allocate(sizeof **place)) = (struct topic){
            .subject = OF_IMAGE, .id = field(event, IMAGE), .pid = id, field(event, DETAILS)};
    } else if (kind == EVENT_image_end) {
        topic->open_images--;
        ledger_forget(OF_IMAGE, field(event, IMAGE));
    }
}

static void reverse(struct topic *topic) {
    struct note *done = NULL;
    for (struct note *note; (note = topic->notes); done = note) {
        topic->notes = note->next;
        note->next = done;
    }
    topic->notes = done;
}

static void tell(struct topic *topic) {
    topic->told_in = this_chunk.serial;
    reverse(topic);
    for (const struct note *note = topic->notes; note; note = note->next) {
        const uint8_t *event = note->bytes;
        if (note->kind == EVENT_event_stack)
            for (size_t at = EVENT_HEAD_BYTES + 8; at < note->size; at += 4)
                places_use(&(uint32_t){field(event, at)}, 1);
        if (note->kind == EVENT_lock) /* its variable, which 13 bytes of fields follow */
            places_use(&(uint32_t){field(event, note->size - 17)}, 1);
        trace_repeat(topic->subject <= OF_IMAGE ? STREAM_SEAM : STREAM_HEAP, event, note->size);
        if (topic->subject > OF_IMAGE || topic->subject == OF_RECORDING)
            trace_repeat(STREAM_SPARE, event, note->size);
    }
    reverse(topic);
}

void ledger_recall(enum subject subject, uint32_t id) {
    struct topic *topic = this_chunk.serial ? *place_of(subject, id) : NULL;
    if (topic && topic->told_in != this_chunk.serial)
        tell(topic);
}

static bool is_stale(const struct topic *topic) {
    if (topic->subject == OF_LOCK) /* a lock gets a new id in each chunk, but for a long wait */
        return topic->told_in != this_chunk.serial;
    return topic->subject == OF_PROCESS && topic->id && !topic->open_images &&
           ((pid_t)topic->id < 0 || (kill(topic->id, 0) && errno == ESRCH));
}

void ledger_sweep(void) {
    for (size_t i = 0; i < BUCKETS; i++) {
        for (struct topic **place = &buckets[i]; *place;) {
            if (is_stale(*place))
                drop(place);
            else
                place = &(*place)->next;
        }
    }
}

void ledger_repeat(void) {
    for (size_t i = 0; i < BUCKETS; i++)
        for (struct topic *topic = buckets[i]; topic; topic = topic->next)
            if (topic->subject <= OF_IMAGE)
                tell(topic);
}
