/* An extension that compares forktail's idea of the interpreter's structures with its headers. */
#define Py_BUILD_CORE_MODULE
#include <Python.h>
#include <dlfcn.h>
#include <frameobject.h>

#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#undef MIN
#undef MAX
#include "../../../native/common/python_layout.c"

static bool read_here(struct python_memory *memory, uintptr_t address, void *bytes, size_t size) {
    return memcpy(bytes, (const void *)address, size);
}

static uintptr_t look_up(const char *name, void *unused) {
    return (uintptr_t)dlsym(RTLD_DEFAULT, name);
}

#define IS(field, value) \
    PyList_Append(rows,  \
                  Py_BuildValue("snn", #field, (ssize_t)python.layout.field, (ssize_t)(value)))
#define IS_AT(field, type, member) IS(field, offsetof(type, member))

static PyObject *compare(PyObject *module, PyObject *unused) {
    struct python python;
    if (python_describe(&python, &(struct python_memory){.read = read_here}, look_up, NULL))
        Py_RETURN_NONE;
    PyObject *rows = PyList_New(0);
    IS_AT(runtime_finalizing, _PyRuntimeState, _finalizing);
    IS_AT(runtime_interpreters, _PyRuntimeState, interpreters.head);
    IS_AT(interpreter_next, PyInterpreterState, next);
    IS_AT(gil_holder, struct _gil_runtime_state, last_holder);
    IS_AT(gil_locked, struct _gil_runtime_state, locked);
    IS_AT(thread_next, PyThreadState, next);
    IS_AT(thread_interpreter, PyThreadState, interp);
    IS_AT(thread_pthread, PyThreadState, thread_id);
    IS_AT(code_file, PyCodeObject, co_filename);
    IS_AT(code_lines, PyCodeObject, co_linetable);
    IS_AT(code_first_line, PyCodeObject, co_firstlineno);
    IS_AT(object_type, PyObject, ob_type);
    IS(object_bytes, offsetof(PyTypeObject, tp_dealloc) - 4 * WORD);
    IS(object_bytes, offsetof(PyBytesObject, ob_sval) - 2 * WORD);
    IS(text_ascii_bytes, sizeof(PyASCIIObject));
    IS(text_compact_bytes, sizeof(PyCompactUnicodeObject));
#if PY_MINOR_VERSION < 12
    IS_AT(runtime_gil, _PyRuntimeState, ceval.gil);
#else
    IS_AT(interpreter_gil, PyInterpreterState, ceval.gil);
#endif
#if PY_MINOR_VERSION < 13
    IS_AT(thread_cframe, PyThreadState, cframe);
#endif
#if PY_MINOR_VERSION == 10
    IS_AT(interpreter_threads, PyInterpreterState, tstate_head);
    IS_AT(frame_place, PyFrameObject, f_lasti);
#else
    IS_AT(interpreter_threads, PyInterpreterState, threads.head);
    IS_AT(frame_owner, _PyInterpreterFrame, owner);
    IS_AT(code_name, PyCodeObject, co_qualname);
    IS_AT(code_bytecode, PyCodeObject, co_code_adaptive);
    IS_AT(code_first_traceable, PyCodeObject, _co_firsttraceable);
#endif
    return rows;
}

PyMODINIT_FUNC PyInit_layout(void) {
    static PyMethodDef functions[] = {{"compare", compare, METH_NOARGS}, {NULL}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "layout", NULL, -1, functions};
    return PyModule_Create(&definition);
}
