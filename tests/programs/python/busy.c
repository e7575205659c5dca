/* An extension that works, waits, and calls back. */
#include <Python.h>
#include <unistd.h>

static PyObject *grind(PyObject *module, PyObject *count) {
    (void)module;
    for (volatile long left = PyLong_AsLong(count); left > 0; left--)
        ;
    Py_RETURN_NONE;
}

static PyObject *call_back(PyObject *module, PyObject *function) {
    (void)module;
    return PyObject_CallNoArgs(function);
}

/* Waits for a byte without letting go of the GIL. */
static PyObject *hog(PyObject *module, PyObject *wake) {
    (void)module;
    char byte;
    if (write(PyLong_AsLong(wake), "..", 2) != 2 || write(1, "ready\n", 6) != 6 ||
        read(0, &byte, 1) < 0)
        return PyErr_SetFromErrno(PyExc_OSError);
    Py_RETURN_NONE;
}

/* Locks one mutex for good, and keeps the GIL while it waits. */
static PyObject *cling(PyObject *module, PyObject *unused) {
    static pthread_mutex_t cache = PTHREAD_MUTEX_INITIALIZER;
    (void)module, (void)unused;
    pthread_mutex_lock(&cache);
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {{"grind", grind, METH_O, NULL},
                                {"call_back", call_back, METH_O, NULL},
                                {"hog", hog, METH_O, NULL},
                                {"cling", cling, METH_NOARGS, NULL},
                                {NULL, NULL, 0, NULL}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "busy", .m_methods = methods};

PyMODINIT_FUNC PyInit_busy(void) {
    return PyModule_Create(&definition);
}
