/* forktail.ctf._decoder. _decoder.pyi describes the arguments. */
#include "events.h"

#define PLAN_CAPSULE "forktail.ctf._decoder.plan"

static void free_plan(struct plan *plan) {
    plan_deinit(plan);
    PyMem_Free(plan);
}

static void free_capsule(PyObject *capsule) {
    free_plan(PyCapsule_GetPointer(capsule, PLAN_CAPSULE));
}

static PyObject *load_plan(PyObject *Py_UNUSED(module), PyObject *nodes) {
    struct plan *plan = PyMem_Malloc(sizeof *plan);
    if (!plan)
        return PyErr_NoMemory();
    PyObject *capsule =
        plan_init(plan, nodes) == 0 ? PyCapsule_New(plan, PLAN_CAPSULE, free_capsule) : NULL;
    if (!capsule)
        free_plan(plan);
    return capsule;
}

/* Sets up a decoder from a `Place`. It borrows from that tuple, so there is nothing to release. */
static const struct plan *decoder_init(struct decoder *decoder, PyObject *module, PyObject *place) {
    PyObject *capsule, *registers, *data;
    unsigned long long start, end, clock;
    if (!PyArg_ParseTuple(place, "OYSKKK", &capsule, &registers, &data, &start, &end, &clock))
        return NULL;
    const struct plan *plan = PyCapsule_GetPointer(capsule, PLAN_CAPSULE);
    if (!plan)
        return NULL;
    *decoder = (struct decoder){
        .types = PyModule_GetState(module),
        .registers = (uint64_t *)PyByteArray_AsString(registers),
        .clock = clock,
        .event_start = start,
    };
    if (!cursor_init(&decoder->cursor, PyBytes_AsString(data), PyBytes_Size(data), start, end) ||
        (size_t)PyByteArray_Size(registers) / sizeof(uint64_t) < plan->register_count ||
        (uintptr_t)decoder->registers % _Alignof(uint64_t)) {
        PyErr_SetString(PyExc_ValueError, "the range or the registers do not fit");
        return NULL;
    }
    return plan;
}

/* Builds an `Outcome`, and takes over `values`. */
static PyObject *outcome(const struct decoder *decoder, bool ok, PyObject *values,
                         PyObject *event) {
    unsigned long long position = decoder->cursor.position, clock = decoder->clock;
    if (ok)
        return Py_BuildValue("NKKO", values, position, clock, Py_None);
    if (decoder->fault)
        return Py_BuildValue("NKK(iOO)", values, position, clock, (int)decoder->fault,
                             event ? event : Py_None,
                             decoder->fault_field ? decoder->fault_field : Py_None);
    Py_XDECREF(values);
    return NULL;
}

static PyObject *read_scope(PyObject *module, PyObject *args) {
    PyObject *place, *index, *marks;
    if (!PyArg_ParseTuple(args, "O!OO!", &PyTuple_Type, &place, &index, &PyDict_Type, &marks))
        return NULL;
    struct decoder decoder;
    const struct node *scope;
    const struct plan *plan = decoder_init(&decoder, module, place);
    if (!plan || plan_scope(plan, index, &scope) < 0)
        return NULL;
    decoder.marks = marks;
    PyObject *values = PyDict_New();
    bool ok = values && decode_scope(&decoder, scope, values);
    return outcome(&decoder, ok, values, NULL);
}

static PyObject *read_events(PyObject *module, PyObject *args) {
    PyObject *place, *header, *context, *times;
    unsigned long long default_id, earliest = 0, latest = 0;
    Py_ssize_t limit;
    int packed;
    struct batch batch = {0};
    if (!PyArg_ParseTuple(args, "O!(OOO!KOO)UO!Onp", &PyTuple_Type, &place, &header, &context,
                          &PyDict_Type, &batch.classes, &default_id, &batch.origin, &batch.scale,
                          &batch.stream, &PyDict_Type, &batch.packet_context, &times, &limit,
                          &packed))
        return NULL;
    if (batch.scale != Py_None && (!PyTuple_Check(batch.scale) || PyTuple_Size(batch.scale) != 2))
        return PyErr_Format(PyExc_TypeError, "a scale is a tuple of two");
    batch.unverified = times != Py_None;
    if (batch.unverified && !PyArg_ParseTuple(times, "KK", &earliest, &latest))
        return NULL;
    batch.default_id = default_id;
    batch.earliest = earliest;
    batch.latest = latest;

    struct decoder decoder;
    batch.plan = decoder_init(&decoder, module, place);
    if (!batch.plan || plan_scope(batch.plan, header, &batch.header) < 0 ||
        plan_scope(batch.plan, context, &batch.context) < 0)
        return NULL;
    decoder.packed = packed;
    PyObject *events = PyList_New(0);
    bool ok = events && decode_events(&decoder, &batch, limit, events);
    return outcome(&decoder, ok, events, batch.fault_event);
}

static PyStructSequence_Field event_fields[] = {
    {"name", "the name of the event's type"},
    {"time_ns", "from the Unix epoch where the clock has an offset; None with no clock"},
    {"fields", "the payload"},
    {"context", "the packet's, the stream's and the event's own context fields"},
    {"stream", "the name of the stream file"},
    {NULL, NULL},
};

static PyStructSequence_Field enum_fields[] = {
    {"value", "the integer"},
    {"labels", "every label whose range holds the value"},
    {NULL, NULL},
};

static int module_exec(PyObject *module) {
    static PyStructSequence_Desc event = {"forktail.ctf.Event", "One event.", event_fields, 5};
    static PyStructSequence_Desc enum_value = {"forktail.ctf.EnumValue", "An enum field's value.",
                                               enum_fields, 2};
    struct types *types = PyModule_GetState(module);
    PyObject *array = PyImport_ImportModule("array");
    bool ok = array && (types->array = PyObject_GetAttrString(array, "array")) &&
              (types->event = PyStructSequence_NewType(&event)) &&
              (types->enum_value = PyStructSequence_NewType(&enum_value)) &&
              PyModule_AddType(module, types->event) == 0 &&
              PyModule_AddType(module, types->enum_value) == 0;
    Py_XDECREF(array);
    return ok ? 0 : -1;
}

static void module_free(void *module) {
    struct types *types = PyModule_GetState(module);
    Py_CLEAR(types->array);
    Py_CLEAR(types->event);
    Py_CLEAR(types->enum_value);
}

static PyMethodDef methods[] = {
    {"load_plan", load_plan, METH_O, "Check a table of nodes and keep it for decoding."},
    {"read_scope", read_scope, METH_VARARGS, "Decode a packet's header or context."},
    {"read_events", read_events, METH_VARARGS, "Decode a batch of a packet's events."},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef_Slot slots[] = {{Py_mod_exec, module_exec}, {0, NULL}};

static PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT,
    .m_name = "forktail.ctf._decoder",
    .m_size = sizeof(struct types),
    .m_methods = methods,
    .m_slots = slots,
    .m_free = module_free,
};

PyMODINIT_FUNC PyInit__decoder(void) {
    return PyModuleDef_Init(&definition);
}
