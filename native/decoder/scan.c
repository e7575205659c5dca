#include "scan.h"

#include "route.h"
#include "zeros.h"

#define CAPSULE "forktail.ctf._decoder.run"

/* Defines a search of classes that are sorted by id, and nearly always numbered from 0. */
#define DEFINE_FIND(function, type)                                                    \
    static inline const type *function(const type *items, size_t count, uint64_t id) { \
        if (!RARELY(id >= count || items[id].id != id))                                \
            return &items[id];                                                         \
        while (count > 1) {                                                            \
            size_t half = count / 2;                                                   \
            items += items[half].id <= id ? half : 0;                                  \
            count -= half;                                                             \
        }                                                                              \
        return count && items->id == id ? items : NULL;                                \
    }
DEFINE_FIND(find_stream, struct stream_class)
DEFINE_FIND(find_event, struct event_class)

static PyObject *or_none(PyObject *object) {
    return object ? object : Py_None;
}

static PyObject *describe(const struct decoder *decoder, const struct event_class *event,
                          const struct event_class *before) {
    if (!decoder->fault)
        return Py_NewRef(Py_None);
    return Py_BuildValue("ikOOO", (int)decoder->fault, decoder->culprit,
                         event ? event->name.object : Py_None, or_none(decoder->fault_field),
                         before ? before->name.object : Py_None);
}

/* Steps over a packet's header and context. `context` is left at the start of the latter. */
static const struct stream_class *step_over_head(struct decoder *decoder, const struct plan *plan,
                                                 struct cursor *context) {
    const struct marks *marks = decoder->marks;
    if (!step_over_scope(decoder, plan->packet_header))
        return NULL;
    uint64_t id = marks->roles & 1 << ROLE_STREAM_CLASS ? marks->values[ROLE_STREAM_CLASS]
                                                        : plan->streams[0].id;
    const struct stream_class *stream = find_stream(plan->streams, plan->stream_count, id);
    *context = decoder->cursor;
    if (!stream)
        decoder_fail(decoder, FAULT_STREAM_ID, id);
    return stream && step_over_scope(decoder, stream->packet_context) ? stream : NULL;
}

PyObject *read_head(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *capsule, *data;
    struct marks marks = {0};
    struct decoder decoder = {.marks = &marks, .thorough = true};
    const struct plan *plan;
    if (!PyArg_ParseTuple(args, "OS", &capsule, &data) || !(plan = plan_of(capsule)))
        return NULL;
    uint64_t size = PyBytes_Size(data);
    cursor_init(&decoder.cursor, PyBytes_AsString(data), size, 0, 0, size * 8);
    if (!(decoder.registers = PyMem_Calloc(plan->register_count, sizeof(uint64_t))))
        return PyErr_NoMemory();
    struct cursor context;
    const struct stream_class *stream = step_over_head(&decoder, plan, &context);
    PyMem_Free(decoder.registers);

    marks.values[ROLE_UUID] = marks.uuid_at;
    PyObject *values = PyTuple_New(ROLE_COUNT);
    for (unsigned role = 0; values && role < ROLE_COUNT; role++) {
        PyObject *value = marks.roles >> role & 1 ? PyLong_FromUnsignedLongLong(marks.values[role])
                                                  : Py_NewRef(Py_None);
        if (!value || PyTuple_SetItem(values, role, value) < 0)
            Py_CLEAR(values);
    }
    return values ? Py_BuildValue("NnkkN", values, stream ? stream - plan->streams : 0,
                                  decoder.cursor.position, marks.checksum_at,
                                  describe(&decoder, NULL, NULL))
                  : NULL;
}

/* Which events are wanted, and those that have been found. */
struct selection {
    const char *wanted;    /* by class number */
    char *tally;           /* a uint64_t for each */
    struct entry *entries; /* NULL if they are only counted */
    uint64_t first, last;
    uint64_t count, most; /* one more may be held */
};

struct scan {
    struct decoder decoder;
    struct run *run;
    struct selection selection;
    int unverified;
    uint64_t earliest, latest, floor;
    const struct event_class *class; /* of the event being read, once that is known */
};

static inline void begin_event(struct decoder *decoder, const struct run *run) {
    decoder->event_start = decoder->cursor.position;
    decoder->event_id = run->stream->default_event;
    decoder->empty_values = decoder->header_bits = decoder->clock_width = 0;
    for (size_t i = run->plan->first_cleared; i < run->plan->register_count; i++)
        decoder->registers[i] = 0;
}

HOT bool check_event(struct scan *scan) {
    struct decoder *decoder = &scan->decoder;
    const struct stream_class *stream = scan->run->stream;
    bool clock_was_running = decoder->clock;
    begin_event(decoder, scan->run);
    scan->class = NULL;
    bool ok = read_event_header(decoder, stream);
    bool blank = !decoder->header_bits && scan->unverified;
    if (blank && ok && clock_was_running && !check_blank_header(decoder, stream->header))
        return false;
    if (!ok)
        return false;
    if (!(scan->class = find_event(stream->events, stream->event_count, decoder->event_id)))
        return decoder_fail(decoder, FAULT_EVENT_ID, decoder->event_id);
    if (decoder->clock < scan->earliest || decoder->clock > scan->latest)
        return decoder_fail(decoder, FAULT_TIME, decoder->clock);
    if (!step_over_scope(decoder, stream->context) ||
        !step_over_scope(decoder, scan->class->context) ||
        !step_over_scope(decoder, scan->class->payload))
        return false;
    if (decoder->cursor.position == decoder->event_start)
        return decoder_fail(decoder, FAULT_EMPTY, 0);
    if (blank && !check_blank_event(decoder))
        return false;
    return decoder->clock >= scan->floor || decoder_fail(decoder, FAULT_BACKWARDS, decoder->clock);
}

HOT void accept(struct selection *selection, const struct entry *entry, size_t number) {
    uint64_t count;
    char *tally = selection->tally + number * sizeof count;
    memcpy(&count, tally, sizeof count);
    count++;
    memcpy(tally, &count, sizeof count);
    if (!selection->wanted[number] || entry->clock < selection->first ||
        entry->clock > selection->last)
        return;
    if (selection->entries)
        selection->entries[selection->count] = *entry;
    selection->count++;
}

/* An event that has been checked, and the clock and the floor as they were before it. */
struct held {
    struct entry entry;
    uint64_t clock, floor;
};

/* Goes on from a held event for as long as events are of the usual form and plainly sound. It has
 * the effect of as many turns of the loop below, and leaves every doubt to that.
 *
 * Its state is in local copies, which the compiler can keep in registers. */
HOT void hurry_as(struct scan *outer, struct held *outer_held, bool is_one_word, bool counts_all) {
    const struct stream_class *stream = outer->run->stream;
    const struct shortcut quick = stream->shortcut;
    const struct route *routes = stream->routes;
    const size_t route_count = stream->route_count;
    const uint64_t latest = outer->latest;
    uint64_t *registers = outer->decoder.registers;
    struct selection selection = outer->selection;
    if (counts_all)
        selection.entries = NULL, selection.first = 0, selection.last = UINT64_MAX;
    struct cursor at = outer->decoder.cursor;
    struct entry held = outer_held->entry;
    size_t number = held.class->number;
    uint64_t start, before = held.clock, id, time;
    for (;;) {
        start = at.position;
        if (RARELY((!counts_all && selection.count >= selection.most) ||
                   !(is_one_word ? take_header_word(&at, &quick, &id, &time)
                                 : take_header_bits(&at, &quick, &id, &time)) ||
                   id >= route_count || !(id | time)))
            break;
        uint64_t body = counts_all ? 0 : at.position;
        uint64_t clock = held.clock + ((time - held.clock) & quick.time_mask);
        if (RARELY(clock < held.clock || clock > latest ||
                   !route_follow(&routes[id], &at, registers)))
            break;
        accept(&selection, &held, number);
        before = held.clock, number = routes[id].number;
        held = (struct entry){start, clock, routes[id].class, body};
    }
    if (held.start == outer_held->entry.start)
        return;
    *outer_held = (struct held){held, before, before};
    outer->decoder.cursor.position = start;
    outer->decoder.clock = outer->floor = held.clock;
    outer->class = held.class;
    outer->selection.count = selection.count;
}

/* What is constant in each of these loops costs it nothing. */
static __attribute__((noinline)) void hurry(struct scan *scan, struct held *held) {
    const struct selection *selection = &scan->selection;
    if (!scan->run->stream->shortcut.is_one_word)
        hurry_as(scan, held, false, false);
    else if (selection->entries || selection->first || selection->last < UINT64_MAX)
        hurry_as(scan, held, true, false);
    else
        hurry_as(scan, held, true, true);
}

/* Each event is held back until the next has been seen, because zeros show themselves only at the
 * start of an event, and by then the one before may have taken some for its own fields.
 *
 * Leaves the cursor, the clock and the floor as they were before the first event not accepted. */
static PyObject *scan_events(struct scan *scan) {
    struct decoder *decoder = &scan->decoder;
    const struct plan *plan = scan->run->plan;
    const struct stream_class *stream = scan->run->stream;
    bool may_hurry =
        plan->first_cleared == plan->register_count; /* or each event must clear some */
    struct held held = {0};
    uint64_t start, clock, floor;
    for (;;) {
        start = decoder->cursor.position, clock = decoder->clock, floor = scan->floor;
        if (!cursor_left(&decoder->cursor)) {
            if (decoder->beyond)
                decoder_overrun(decoder);
            break;
        }
        if (!check_event(scan) || scan->selection.count >= scan->selection.most)
            break;
        if (held.entry.class)
            accept(&scan->selection, &held.entry, held.entry.class->number);
        held = (struct held){{start, decoder->clock, scan->class, 0}, clock, floor};
        scan->floor = decoder->clock;
        if (may_hurry && scan->class->id < stream->route_count &&
            stream->routes[scan->class->id].class &&
            !(stream->shortcut.is_one_word && decoder->cursor.position % 8))
            hurry(scan, &held);
    }
    if (decoder->fault == FAULT_OVERRUN || decoder->fault == FAULT_LENGTH ||
        decoder->fault == FAULT_TAG || decoder->fault == FAULT_WIDE) {
        decoder->cursor.position = start, decoder->clock = clock;
        decoder->fault = FAULT_NONE, decoder->thorough = true;
        check_event(scan);
    }
    bool spoiled = scan->unverified && blame_zeros(decoder, start);
    if (held.entry.class && (spoiled || decoder->fault == FAULT_MORE))
        start = held.entry.start, clock = held.clock, floor = held.floor;
    else if (held.entry.class)
        accept(&scan->selection, &held.entry, held.entry.class->number);
    decoder->cursor.position = start, decoder->clock = clock, scan->floor = floor;
    if (decoder->fault == FAULT_ZEROED)
        return describe(decoder, NULL, NULL);
    return describe(decoder, scan->class, held.entry.class);
}

static void run_free(struct run *run) {
    Py_XDECREF(run->owners);
    Py_XDECREF(run->cache);
    PyMem_Free(run->entries);
    PyMem_Free(run);
}

static void free_capsule(PyObject *capsule) {
    run_free(PyCapsule_GetPointer(capsule, CAPSULE));
}

struct run *run_of(PyObject *capsule) {
    return PyCapsule_IsValid(capsule, CAPSULE) ? PyCapsule_GetPointer(capsule, CAPSULE) : NULL;
}

/* Events may take a length or a tag from the packet's head, so it is read again for registers. */
static bool open_head(struct run *run, PyObject *head) {
    struct marks marks = {0};
    struct decoder decoder = {.registers = run->registers, .marks = &marks};
    uint64_t size = PyBytes_Size(head);
    cursor_init(&decoder.cursor, PyBytes_AsString(head), size, 0, 0, size * 8);
    return (run->stream = step_over_head(&decoder, run->plan, &run->packet_context));
}

PyObject *scan(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *capsule, *wanted, *tally, *trace, *file, *extra, *head, *data;
    struct scan scan = {0};
    struct decoder *decoder = &scan.decoder;
    struct selection *selection = &scan.selection;
    uint64_t limit, origin, position, end;
    const struct plan *plan;
    if (!PyArg_ParseTuple(args, "(OSYkUUS)(kk)SSkkkk(pkk)kk", &capsule, &wanted, &tally, &limit,
                          &trace, &file, &extra, &selection->first, &selection->last, &head, &data,
                          &origin, &position, &end, &decoder->beyond, &scan.unverified,
                          &scan.earliest, &scan.latest, &decoder->clock, &scan.floor) ||
        !(plan = plan_of(capsule)))
        return NULL;
    struct run *run = PyMem_Calloc(1, sizeof *run + plan->register_count * sizeof(uint64_t));
    if (!run)
        return PyErr_NoMemory();
    *run = (struct run){.trace = trace, .file = file, .plan = plan};
    run->extra = (struct span){PyBytes_AsString(extra), PyBytes_Size(extra)};
    run->owners = PyTuple_Pack(6, capsule, trace, file, extra, head, data);
    PyObject *result = run->owners ? PyCapsule_New(run, CAPSULE, free_capsule) : NULL;
    if (!result) {
        run_free(run);
        return NULL;
    }
    if ((size_t)PyBytes_Size(wanted) != plan->event_count || limit == 1 || limit >> 24 ||
        (size_t)PyByteArray_Size(tally) != plan->event_count * sizeof(uint64_t) ||
        !cursor_init(&run->events, PyBytes_AsString(data), PyBytes_Size(data), origin, position,
                     end) ||
        !open_head(run, head)) {
        Py_DECREF(result);
        return PyErr_Format(PyExc_ValueError, "the arguments do not fit the plan or each other");
    }
    if (!(run->entries = PyMem_Malloc(limit * sizeof *run->entries))) {
        Py_DECREF(result);
        return PyErr_NoMemory();
    }
    scan.run = run;
    selection->entries = limit ? run->entries : NULL;
    selection->most = limit - 1;
    selection->wanted = PyBytes_AsString(wanted);
    selection->tally = PyByteArray_AsString(tally);
    decoder->cursor = run->events;
    decoder->sight = PyBytes_Size(data) * 8;
    decoder->registers = run->registers;
    PyObject *fault = scan_events(&scan);
    run->count = limit ? selection->count : 0;
    return Py_BuildValue("NkkkkN", result, selection->count, decoder->cursor.position,
                         decoder->clock, scan.floor, fault);
}

bool run_cache_bytes(struct run *run, PyObject *array) {
    if ((run->cache = array))
        run->cached = (struct span){PyByteArray_AsString(array), PyByteArray_Size(array)};
    return array;
}

void run_open_event(struct run *run, const struct entry *entry, struct decoder *decoder) {
    decoder->cursor = run->events;
    decoder->registers = run->registers;
    if (entry->body) {
        decoder->cursor.position = entry->body;
        decoder->event_start = entry->start, decoder->empty_values = 0;
        return;
    }
    decoder->cursor.position = entry->start;
    begin_event(decoder, run);
    read_event_header(decoder, run->stream);
}

void run_open_packet(struct run *run, struct decoder *decoder) {
    *decoder = (struct decoder){.cursor = run->packet_context, .registers = run->registers};
}

bool run_close(const struct decoder *decoder) {
    if (decoder->fault && !PyErr_Occurred())
        PyErr_Format(PyExc_SystemError, "fault %d in an event that was checked", decoder->fault);
    return !decoder->fault;
}
