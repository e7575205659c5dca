#include "probes.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/crc32.h"
#include "base/options.h"
#include "chunks.h"
#include "fields.h"
#include "filters.h"
#include "output/trace.h"
#include "perf/cpus.h"
#include "perf/perf.h"
#include "perf/rings.h"
#include "streams.h"
#include "types.h"

#define RING_BYTES (16u << 20)
#define CACHED_NAMES 4096
#define MOST_PADDING 7u /* at a record's end, where the kernel may leave old bytes */

static struct probe {
    struct type *type;
    const struct filter *filter;
    struct place {
        char kind;
        unsigned offset, size;
    } places[MAX_FIELDS];
    uint64_t id;
    bool lacks_fields, is_off;
    int *fds;
    size_t fd_count, fd_capacity;
} *probes;
static size_t probe_count;
static int *rings; /* in the order of `cpus` */
static bool has_begun;
static struct id_map firing_numbers, counter_numbers;
static uint64_t lost;
/* Since they were last written. */
static uint64_t cut_fields, partial_events, cut_strings, blank_strings;

static struct counter {
    pid_t pid;
    uint32_t probe;
    uint64_t first_at, recorded, written;
} *counters;
static size_t counter_count, counter_capacity;

/* The latest of each probe on each CPU. By event, `firing_numbers` has its index plus one. */
static struct firing {
    uint64_t event, at;
    uint32_t tid, checksum;
    uint32_t outer_checksum; /* of the one before, whose copies an interrupt may have put off */
} *firings;

static struct writer_context names[CACHED_NAMES];

static struct writer_context *name_of(pid_t pid, pid_t tid) {
    struct writer_context *writer = &names[(uint32_t)tid % CACHED_NAMES];
    if (writer->tid != tid || writer->pid != pid) {
        char name[32];
        read_proc(tid, "comm", name, sizeof name);
        *writer = (struct writer_context){pid, tid, ""};
        memcpy(writer->name, name, MIN(strcspn(name, "\n"), sizeof writer->name - 1));
    }
    return writer;
}

/* Where a field's bytes are in this record. */
static struct place locate(struct place place, const uint8_t *raw, size_t size) {
    if (place.kind == 'd' || place.kind == 'r') {
        struct cursor in = {raw, raw + size, false};
        cursor_take(&in, place.offset);
        uint32_t where = cursor_unsigned(&in, 4);
        place.offset = (uint16_t)where + (place.kind == 'r' ? place.offset + 4 : 0);
        place.size = where >> 16;
    }
    place.offset = MIN(place.offset, size);
    place.size = MIN(place.size, size - place.offset);
    return place;
}

static bool is_blank(const uint8_t *bytes, size_t size) {
    while (size && !bytes[size - 1])
        size--;
    return !size;
}

static bool is_null(struct place place, const uint8_t *raw) {
    return place.kind == 't' && place.offset >= 4 &&
           is_blank(raw + place.offset - 4, 4 + place.size);
}

/* What lies beyond its end is other memory of the program's, and is not recorded. */
static uint8_t *copy_string_argument(uint8_t *out, struct place place, const uint8_t *raw) {
    const uint8_t *text = raw + place.offset;
    if (is_null(place, raw))
        return (uint8_t *)stpcpy((char *)out, "(null)") + 1;
    blank_strings += is_blank(text, place.size);
    if (!place.size || memchr(text, 0, place.size))
        return text_copy(out, text, place.size);
    cut_strings++;
    return (uint8_t *)stpcpy((char *)text_copy(out, text, place.size - 1) - 1, "[...]") + 1;
}

static uint8_t *copy_field(uint8_t *out, const struct field *field, struct place place,
                           const uint8_t *raw) {
    if (place.kind == 't')
        return copy_string_argument(out, place, raw);
    size_t bytes = MIN(place.size, MAX_RUN_BYTES / 4);
    cut_fields += place.size > MAX_RUN_BYTES / 4 + (field->type == 's');
    const uint8_t *from = raw + place.offset;
    if (field->type == 's')
        return text_copy(out, from, bytes);
    uint16_t count = bytes / field->size;
    if (field->is_run)
        return mempcpy(mempcpy(out, &count, sizeof count), from, count * field->size);
    memcpy(memset(out, 0, field->size), from, MIN(bytes, field->size));
    return out + field->size;
}

static bool passes(const struct probe *probe, const uint8_t *raw, size_t size,
                   const struct writer_context *writer, int cpu) {
    uint64_t words[2 * MAX_FIELDS], *word = words;
    for (size_t i = 0; i < probe->type->description.field_count; i++) {
        const struct field *field = &probe->type->description.fields[i];
        struct place place = locate(probe->places[i], raw, size);
        if (field->is_run) {
            *word++ = is_null(place, raw) ? 0 : (uintptr_t)(raw + place.offset);
            *word++ = place.size / field->size;
        } else {
            *word = 0;
            memcpy(word++, raw + place.offset, MIN(place.size, field->size));
        }
    }
    uint64_t context[CONTEXT_WORDS] = {writer->pid, writer->tid, cpu, (uintptr_t)writer->name,
                                       sizeof writer->name};
    return filter_passes(probe->filter, words, context);
}

static void count_event(uint32_t probe, const struct record_origin *origin) {
    uint32_t *number = id_map_slot(&counter_numbers, (uint64_t)origin->pid << 32 | (probe + 1));
    if (!*number) {
        RESERVE(counters, counter_capacity, counter_count + 1);
        counters[counter_count] = (struct counter){origin->pid, probe, .first_at = origin->time};
        *number = ++counter_count;
    }
    counters[*number - 1].recorded++;
}

static bool may_have_copies(void) {
    return options.target != LAUNCH && !sampling.watches_cpus;
}

/* A thread that was born during an attach may have several sets of probes, any of which may lack a
 * CPU. They fire one after the other with the same bytes, and the first counts. The thread alone
 * does not tell: a wake-up has the waker's number, but comes from the sets of whom it wakes. */
static bool is_second_copy(struct firing *last, const struct record_origin *origin,
                           const uint32_t *raw) {
    uint32_t checksum = crc32_update(0, raw + 1, *raw - MIN(*raw, MOST_PADDING));
    bool is_same_thread = origin->tid == last->tid && origin->time < last->at + SECOND_NS;
    if (is_same_thread && origin->event != last->event &&
        (checksum == last->checksum || checksum == last->outer_checksum))
        return true;
    bool may_be_nested = is_same_thread && origin->event == last->event;
    *last = (struct firing){origin->event, origin->time, origin->tid, checksum,
                            may_be_nested ? last->checksum : checksum};
    return false;
}

/* Its number may go to a thread with other sets, at once if that one is making an exec. */
static void forget_firings(uint32_t tid) {
    for (struct firing *each = firings; each < firings + cpus.count * probe_count; each++)
        if (each->tid == tid)
            each->at = 0;
}

/* After the origin come the period and the tracepoint's own record. */
static void take_event(const uint64_t *words, const struct record_origin *origin) {
    uint32_t slot = id_map_find(&firing_numbers, origin->event);
    uint32_t number = slot ? (slot - 1) % probe_count + 1 : 0;
    const uint32_t *raw = (const uint32_t *)(words + 1);
    uint16_t id = number ? type_id(probes[number - 1].type, 0) : 0;
    if (!id || (may_have_copies() && is_second_copy(&firings[slot - 1], origin, raw)))
        return;
    const struct probe *probe = &probes[number - 1];
    const uint8_t *bytes = (const uint8_t *)(raw + 1);
    struct writer_context *writer = name_of(origin->pid, origin->tid);
    if (probe->filter &&
        !passes(probe, bytes, *raw, writer, cpus.numbers[(slot - 1) / probe_count]))
        return;
    struct event_stream *stream = stream_for(writer, origin->time);
    uint8_t *out = stream_fields(stream);
    for (size_t i = 0; i < probe->type->description.field_count; i++)
        out = copy_field(out, &probe->type->description.fields[i],
                         locate(probe->places[i], bytes, *raw), bytes);
    stream_commit(stream, id, origin->time, out);
    count_event(number - 1, origin);
    partial_events += probe->lacks_fields;
}

static void note_lost(uint64_t count) {
    lost += count;
    streams_note_dropped(0, count);
    send_events_loss(0, 0, "probes-dropped", count);
}

static void take(const struct perf_event_header *record, const struct record_origin *origin) {
    const uint64_t *words = (const uint64_t *)(record + 1);
    const uint32_t *ids = (const uint32_t *)words;
    if (record->type == PERF_RECORD_SAMPLE) {
        take_event(words + sizeof *origin / 8, origin);
    } else if (record->type == PERF_RECORD_LOST) {
        note_lost(words[1]);
    } else if (record->type == PERF_RECORD_COMM) { /* pid, tid, name */
        strncpy(name_of(ids[0], ids[1])->name, (const char *)(ids + 2), sizeof names->name - 1);
    } else if (record->type == PERF_RECORD_FORK) { /* pid, its parent's, tid, its parent's */
        struct writer_context child = *name_of(ids[1], ids[3]);
        child.pid = ids[0];
        child.tid = ids[2];
        names[ids[2] % CACHED_NAMES] = child;
    } else if (record->type == PERF_RECORD_EXIT && may_have_copies()) { /* as for a fork */
        forget_firings(ids[2]);
    }
}

static bool parse(struct probe *probe, char *text, uint64_t *id) {
    *id = strtoull(text, &text, 10);
    probe->lacks_fields = *text == '-';
    text += probe->lacks_fields;
    size_t count = 0;
    for (text += *text == '|'; *text && *text != '|' && count < MAX_FIELDS; count++) {
        struct place *place = &probe->places[count];
        int length = 0;
        sscanf(text, "%c %u %u;%n", &place->kind, &place->offset, &place->size, &length);
        if (!length)
            return false;
        text += length;
    }
    probe->type = *text ? type_for(text + 1, NULL, 0) : NULL;
    return probe->type && probe->type->description.field_count == count;
}

static int open_ring_for(int cpu) {
    static const struct ring_reader reader = {take, NULL};
    size_t size = RING_BYTES;
    while (size > options.buffer_bytes / 2)
        size /= 2;
    int ring;
    while ((ring = ring_open(cpu, size, &reader)) < 0 && errno == ENOBUFS && size > 65536)
        size /= 2;
    return ring;
}

static bool open_probe(size_t number, pid_t pid, size_t cpu_index) {
    int cpu = cpus.numbers[cpu_index], ring = rings[cpu_index];
    uint64_t id = probes[number].id;
    unsigned long flags =
        options.target == CGROUP && sampling.watches_cpus ? PERF_FLAG_PID_CGROUP : 0;
    struct perf_event_attr attributes = event_attributes(PERF_TYPE_TRACEPOINT, id);
    /* Without the period, one that counts nanoseconds would fire once for each. */
    attributes.sample_type |= PERF_SAMPLE_PERIOD | PERF_SAMPLE_RAW;
    attributes.sample_period = 1;
    attributes.inherit = !sampling.watches_cpus;
    attributes.enable_on_exec = options.target == LAUNCH;
    attributes.disabled = attributes.enable_on_exec || probes[number].is_off;
    attributes.exclude_kernel = 0;
    attributes.comm = attributes.task = number == 0;
    attributes.read_format = FORMAT_LOST;
    int fd = event_open(&attributes, pid, cpu, flags);
    if (fd < 0 && errno == EINVAL) {
        attributes.read_format = 0;
        fd = event_open(&attributes, pid, cpu, flags);
    }
    if (fd < 0)
        return errno == ESRCH || errno == ENODEV;
    struct probe *probe = &probes[number];
    RESERVE(probe->fds, probe->fd_capacity, probe->fd_count + 1);
    probe->fds[probe->fd_count++] = fd;
    if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring) || ioctl(fd, PERF_EVENT_IOC_ID, &id))
        return false;
    *id_map_slot(&firing_numbers, id) = cpu_index * probe_count + number + 1;
    return true;
}

/* Between a parent and its child, the kernel swaps events in place of switching them. A uprobe then
 * belongs to the wrong one, and is taken out when that exits. An event that samples its own count
 * forbids this, from Linux 6.12; one that is not inherited does so for the command alone. */
static void forbid_swapping(pid_t pid) {
    struct perf_event_attr attributes = event_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    attributes.sample_type |= PERF_SAMPLE_READ;
    attributes.inherit = 1;
    if (event_open(&attributes, pid, -1, 0) >= 0 || errno == ESRCH)
        return;
    attributes.inherit = 0;
    event_open(&attributes, pid, -1, 0);
    for (size_t i = 0; i < probe_count; i++)
        if (!strncmp(probes[i].type->description.name, "usdt:", 5))
            send_events_loss(0, 0, "probes-may-stop", 1);
}

static void prepare(void) {
    while (options.probes[probe_count])
        probe_count++;
    errno = EACCES;
    if (!perf_is_open())
        fail(STATUS_CANNOT_RECORD, "kernel and USDT probes need perf events");
    probes = allocate(probe_count * sizeof *probes);
    firings = allocate(cpus.count * probe_count * sizeof *firings);
    rings = allocate(cpus.count * sizeof *rings);
    for (size_t cpu = 0; cpu < cpus.count; cpu++)
        if ((rings[cpu] = open_ring_for(cpus.numbers[cpu])) < 0 && errno != ENODEV)
            fail(STATUS_CANNOT_RECORD, "cannot make a buffer for probes");
    for (size_t i = 0; i < probe_count; i++) {
        errno = EINVAL;
        if (!parse(&probes[i], options.probes[i], &probes[i].id))
            fail(STATUS_CANNOT_RECORD, options.probes[i]);
        probes[i].filter = filters_bind(probes[i].type);
        filters_note(probes[i].type);
    }
}

/* `pid` is a thread, the descriptor of a cgroup's folder, or -1 for the machine. */
void probes_follow(pid_t pid) {
    if (!*options.probes)
        return;
    if (!probes)
        prepare();
    for (size_t i = 0; i < probe_count; i++) {
        for (size_t cpu = 0; cpu < cpus.count; cpu++) {
            if (rings[cpu] < 0 || open_probe(i, pid, cpu))
                continue;
            if (!has_begun)
                fail(STATUS_CANNOT_RECORD, probes[i].type->description.name);
            send_events_loss(0, 0, "probes-refused", 1);
            return;
        }
    }
    if (!sampling.watches_cpus)
        forbid_swapping(pid);
}

void probes_open(pid_t pid) {
    if (!*options.probes)
        return;
    if (perf_is_too_old())
        send_events_loss(0, 0, "no-probes", 1);
    else if (pid)
        probes_follow(pid);
    else if (sampling.watches_cpus)
        probes_follow(options.cgroup ? open(options.cgroup, O_RDONLY | O_CLOEXEC) : -1);
    else if (!probes)
        prepare();
    has_begun = true;
}

bool probes_switch(const char *glob, bool on) {
    bool found = false;
    for (struct probe *probe = probes; probe && probe < probes + probe_count; probe++) {
        if (fnmatch(glob, probe->type->description.name, FNM_NOESCAPE))
            continue;
        found = true;
        probe->is_off = !on;
        for (size_t i = 0; i < probe->fd_count; i++)
            ioctl(probe->fds[i], on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
    }
    return found;
}

void probes_write_totals(void) {
    send_events_loss(0, 0, "probe-fields-cut", cut_fields);
    send_events_loss(0, 0, "probe-fields-missing", partial_events);
    send_events_loss(0, 0, "usdt-strings-cut", cut_strings);
    send_events_loss(0, 0, "usdt-strings-blank", blank_strings);
    cut_fields = partial_events = cut_strings = blank_strings = 0;
    for (size_t i = 0; i < counter_count; i++) {
        struct counter *counter = &counters[i];
        if (counter->written == counter->recorded)
            continue;
        event_begin_task(EVENT_tracepoint_totals, counter->first_at, 0, counter->pid);
        PUT(uint32_t, counter->probe);
        put_string(probes[counter->probe].type->description.name);
        PUT(uint64_t, counter->written = counter->recorded);
        put_bytes((uint64_t[3]){0}, 3 * sizeof(uint64_t)); /* ends, dropped and cut */
        event_send(STREAM_PROCESSES);
    }
}

void probes_end_chunk(void) {
    probes_write_totals();
    id_map_clear(&counter_numbers);
    counter_count = 0;
}

void probes_close(void) {
    uint64_t all = 0;
    for (size_t i = 0; i < probe_count; i++) {
        for (const int *fd = probes[i].fds; fd < probes[i].fds + probes[i].fd_count; fd++) {
            uint64_t values[2] = {0, 0};
            all += read(*fd, values, sizeof values) > 0 ? values[1] : 0;
            close(*fd);
        }
    }
    if (all > lost) /* the kernel owns up to a loss only with its next record */
        note_lost(all - lost);
    probes_write_totals();
}
