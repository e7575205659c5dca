#include "plan.h"

#include "quote.h"
#include "route.h"

#define CAPSULE "forktail.ctf._decoder.plan"

static bool invalid(void) {
    if (!PyErr_Occurred())
        PyErr_SetString(PyExc_ValueError, "the decode plan is not valid");
    return false;
}

static void *allocate(PyObject *tuple, size_t item_size, size_t *count) {
    void *items = PyMem_Calloc(PyTuple_Size(tuple), item_size);
    *count = items ? PyTuple_Size(tuple) : 0;
    return items ? items : PyErr_NoMemory();
}

static bool load_name(struct name *name) {
    name->utf8 = PyUnicode_AsEncodedString(name->object, "utf-8", "surrogateescape");
    if (!name->utf8) { /* JSON can spell any surrogate */
        PyErr_Clear();
        if (!(name->utf8 = PyUnicode_AsEncodedString(name->object, "utf-8", "replace")))
            return false;
    }
    name->bytes = PyBytes_AsString(name->utf8);
    name->length = PyBytes_Size(name->utf8);
    name->brief = name->length <= sizeof name->start &&
                  plain_prefix(name->bytes, name->length) == name->length;
    memcpy(name->start, name->bytes, name->brief ? name->length : 0);
    return true;
}

static bool is_sound(const struct node *node) {
    if (node->depth > MAX_DEPTH || !node->alignment || node->alignment & (node->alignment - 1) ||
        node->roles >> ROLE_COUNT || (node->flags & FLAG_FIXED && !node->min_bits))
        return false;
    const struct node *element = node->branch_count == 1 ? node->branches[0].node : NULL;
    bool is_unit = node->detail == 1 || node->detail == 2 || node->detail == 4;
    switch (node->kind) {
    case KIND_FLOAT:
        return node->bits <= 64 && node->detail >= 2 && node->detail <= 11 &&
               node->bits > node->detail && node->bits - node->detail <= 53;
    case KIND_STRING:
        return node->alignment >= 8 && is_unit;
    case KIND_TEXT:
        return element && element->bits == 8 && node->alignment >= element->alignment && is_unit;
    case KIND_ARRAY:
        return element;
    case KIND_BLOB:
    case KIND_NUMBERS:
        return element && element->kind == KIND_INTEGER && node->alignment >= 8 &&
               element->bits >= 8 && !(element->bits & (element->bits - 1));
    default:
        return node->kind <= KIND_BOOLEAN ? node->bits >= 1 && node->bits <= 64
                                          : node->kind < KIND_COUNT;
    }
}

/* Children come before their parent, which rules out a cycle. */
static const struct node *child_at(struct plan *plan, struct node *parent, Py_ssize_t index) {
    if (index < 0 || index >= parent - plan->nodes)
        return NULL;
    const struct node *child = &plan->nodes[index];
    if (parent->depth <= child->depth)
        parent->depth = child->depth + 1;
    return child;
}

static bool load_branch(struct plan *plan, struct node *node, struct branch *branch,
                        PyObject *item) {
    Py_ssize_t child;
    if (!PyArg_ParseTuple(item, "nUkk", &child, &branch->name.object, &branch->low, &branch->high))
        return false;
    if (node->kind > KIND_BOOLEAN &&
        (!(branch->node = child_at(plan, node, child)) || branch->node->kind == KIND_SKIP))
        return invalid();
    return load_name(&branch->name);
}

static bool load_node(struct plan *plan, struct node *node, PyObject *item) {
    PyObject *branches, *steps;
    if (!PyArg_ParseTuple(item, "IIIIIIIkkkO!O!", &node->kind, &node->flags, &node->roles,
                          &node->bits, &node->detail, &node->store, &node->load, &node->alignment,
                          &node->min_bits, &node->length, &PyTuple_Type, &branches, &PyTuple_Type,
                          &steps))
        return false;
    if (node->kind != KIND_INTEGER &&
        !((node->branches = allocate(branches, sizeof *node->branches, &node->branch_count)) &&
          (node->steps = allocate(steps, sizeof *node->steps, &node->step_count))))
        return false;
    for (size_t i = 0; i < node->branch_count; i++)
        if (!load_branch(plan, node, &node->branches[i], PyTuple_GetItem(branches, i)))
            return false;
    for (size_t i = 0; i < node->step_count; i++)
        if (!(node->steps[i] = child_at(plan, node, PyLong_AsSsize_t(PyTuple_GetItem(steps, i)))))
            return invalid();
    if (node->store >= plan->register_count || node->load >= plan->register_count ||
        !is_sound(node))
        return invalid();
    if (node->kind <= KIND_FLOAT && !node->roles && !(node->flags & ~(FLAG_SIGNED | FLAG_FIXED))) {
        node->mask = UINT64_MAX >> (64 - node->bits);
        node->sign = node->flags & FLAG_SIGNED ? UINT64_C(1) << (node->bits - 1) : 0;
    }
    return true;
}

/* A negative index is an absent scope. */
static bool load_scope(const struct plan *plan, Py_ssize_t index, const struct node **scope) {
    if (index < 0)
        return true;
    if ((size_t)index >= plan->node_count || plan->nodes[index].kind != KIND_STRUCT)
        return invalid();
    *scope = &plan->nodes[index];
    return true;
}

static bool load_event(struct plan *plan, struct event_class *event, PyObject *item) {
    Py_ssize_t context, payload;
    event->number = plan->event_count++;
    return PyArg_ParseTuple(item, "kUnn", &event->id, &event->name.object, &context, &payload) &&
           load_name(&event->name) && load_scope(plan, context, &event->context) &&
           load_scope(plan, payload, &event->payload);
}

static bool load_stream(struct plan *plan, struct stream_class *stream, PyObject *item) {
    Py_ssize_t packet_context, header, context;
    PyObject *events;
    struct shortcut *quick = &stream->shortcut;
    bool ok =
        PyArg_ParseTuple(item, "knnn(klk)(IkIIp)O!", &stream->id, &packet_context, &header,
                         &context, &stream->frequency, &stream->origin_seconds,
                         &stream->origin_cycles, &quick->id_bits, &quick->highest, &quick->time_at,
                         &quick->time_bits, &quick->big_endian, &PyTuple_Type, &events) &&
        load_scope(plan, packet_context, &stream->packet_context) &&
        load_scope(plan, header, &stream->header) && load_scope(plan, context, &stream->context) &&
        (stream->events = allocate(events, sizeof *stream->events, &stream->event_count));
    if (ok && quick->id_bits &&
        (!stream->header || quick->id_bits > quick->time_at || quick->time_at > 64 ||
         quick->time_bits - 1 >= 64))
        ok = invalid();
    if (ok && quick->id_bits) {
        quick->alignment = stream->header->alignment;
        quick->id_mask = UINT64_MAX >> (64 - quick->id_bits);
        quick->time_mask = UINT64_MAX >> (64 - quick->time_bits);
        quick->is_one_word =
            !quick->big_endian && quick->alignment == 8 && quick->time_at + quick->time_bits <= 64;
    }
    for (size_t i = 0; ok && i < stream->event_count; i++)
        ok = load_event(plan, &stream->events[i], PyTuple_GetItem(events, i));
    if (ok && stream->event_count == 1)
        stream->default_event = stream->events[0].id;
    return ok && routes_plan(stream);
}

static bool plan_init(struct plan *plan, PyObject *source) {
    PyObject *nodes, *streams;
    Py_ssize_t header;
    *plan = (struct plan){.source = Py_NewRef(source)};
    bool ok = PyArg_ParseTuple(source, "O!nO!kk", &PyTuple_Type, &nodes, &header, &PyTuple_Type,
                               &streams, &plan->register_count, &plan->first_cleared) &&
              (plan->nodes = allocate(nodes, sizeof *plan->nodes, &plan->node_count)) &&
              (plan->streams = allocate(streams, sizeof *plan->streams, &plan->stream_count));
    if (ok && (!plan->stream_count || plan->register_count - 1 > plan->node_count ||
               plan->first_cleared > plan->register_count))
        ok = invalid();
    for (size_t i = 0; ok && i < plan->node_count; i++)
        ok = load_node(plan, &plan->nodes[i], PyTuple_GetItem(nodes, i));
    for (size_t i = 0; ok && i < plan->stream_count; i++)
        ok = load_stream(plan, &plan->streams[i], PyTuple_GetItem(streams, i));
    return ok && load_scope(plan, header, &plan->packet_header);
}

static void plan_free(struct plan *plan) {
    for (struct node *node = plan->nodes; plan->node_count--; node++) {
        for (size_t i = 0; i < node->branch_count; i++)
            Py_XDECREF(node->branches[i].name.utf8);
        PyMem_Free(node->branches);
        PyMem_Free(node->steps);
    }
    for (struct stream_class *stream = plan->streams; plan->stream_count--; stream++) {
        for (size_t i = 0; i < stream->event_count; i++)
            Py_XDECREF(stream->events[i].name.utf8);
        routes_free(stream);
        PyMem_Free(stream->events);
    }
    PyMem_Free(plan->nodes);
    PyMem_Free(plan->streams);
    Py_DECREF(plan->source);
    PyMem_Free(plan);
}

static void free_capsule(PyObject *capsule) {
    plan_free(PyCapsule_GetPointer(capsule, CAPSULE));
}

PyObject *plan_load(PyObject *source) {
    struct plan *plan = PyMem_Malloc(sizeof *plan);
    if (!plan)
        return PyErr_NoMemory();
    PyObject *capsule = plan_init(plan, source) ? PyCapsule_New(plan, CAPSULE, free_capsule) : NULL;
    if (!capsule)
        plan_free(plan);
    return capsule;
}

const struct plan *plan_of(PyObject *capsule) {
    return PyCapsule_GetPointer(capsule, CAPSULE);
}
