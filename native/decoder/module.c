/* forktail.ctf._decoder. _decoder.pyi describes the arguments. */
#include "columns.h"
#include "copy.h"
#include "encode.h"
#include "objects.h"
#include "print.h"

/* Arguments are parsed as "k" straight into fields of these types. */
_Static_assert(sizeof(unsigned long) == sizeof(uint64_t) && sizeof(size_t) == sizeof(uint64_t),
               "the decoder needs a 64-bit machine");

static PyObject *load_plan(PyObject *Py_UNUSED(module), PyObject *source) {
    return plan_load(source);
}

static PyStructSequence_Field event_fields[] = {
    {"name", "the name of the event's type"},
    {"time_ns", "from the Unix epoch where the clock has an offset; None with no clock"},
    {"fields", "the payload"},
    {"context", "the packet's, the stream's and the event's own context fields"},
    {"stream", "the name of the stream file"},
    {"trace", "the folder that holds it, from the one that was opened"},
    {NULL, NULL},
};

static PyStructSequence_Field enum_fields[] = {
    {"value", "the integer"},
    {"labels", "every label whose range holds the value"},
    {NULL, NULL},
};

static int module_exec(PyObject *module) {
    static PyStructSequence_Desc event = {"forktail.ctf.Event", "One event.", event_fields, 6};
    static PyStructSequence_Desc enum_value = {"forktail.ctf.EnumValue", "An enum field's value.",
                                               enum_fields, 2};
    struct types *types = PyModule_GetState(module);
    PyObject *array = PyImport_ImportModule("array");
    bool ok = array && (types->event = PyStructSequence_NewType(&event)) &&
              (types->enum_value = PyStructSequence_NewType(&enum_value)) &&
              PyModule_AddType(module, types->event) == 0 &&
              PyModule_AddType(module, types->enum_value) == 0;
    for (size_t i = 0; ok && ARRAY_CODES[i]; i++)
        ok = (types->zeros[i] = PyObject_CallMethod(array, "array", "C(i)", ARRAY_CODES[i], 0));
    Py_XDECREF(array);
    return ok ? 0 : -1;
}

static void module_free(void *module) {
    struct types *types = PyModule_GetState(module);
    for (size_t i = 0; ARRAY_CODES[i]; i++)
        Py_CLEAR(types->zeros[i]);
    Py_CLEAR(types->event);
    Py_CLEAR(types->enum_value);
}

static PyMethodDef methods[] = {
    {"load_plan", load_plan, METH_O, "Check a table of nodes and keep it for decoding."},
    {"read_head", read_head, METH_VARARGS, "Decode a packet's header and context."},
    {"scan", scan, METH_VARARGS, "Find and check the events in a window of a packet."},
    {"start_merge", start_merge, METH_VARARGS, "Prepare to take events in time order."},
    {"take_events", take_events, METH_VARARGS, "Make the next batch of Event objects."},
    {"print_events", print_events, METH_VARARGS, "Write every event as text or JSON."},
    {"read_columns", read_columns, METH_VARARGS, "Gather every event's fields by column."},
    {"encode_run", encode_run, METH_VARARGS, "Write a run's events in a plain layout."},
    {"copy_run", copy_run, METH_VARARGS, "Write a run's events in LTTng's layout."},
    {"run_clocks", run_clocks, METH_O, "Give the clock at a run's first and last events."},
    {"run_types", run_types, METH_O, "Give the type of each of a run's events."},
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
