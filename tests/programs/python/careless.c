/* An extension that leaks in each of the usual ways. Every leak has a size of its own. */
#include <Python.h>

static void *volatile last;

static PyObject *drop(void *block) {
    last = block;
    last = NULL;
    Py_RETURN_NONE;
}

static PyObject *buffer(PyObject *module, PyObject *unused) {
    return drop(calloc(1, 1234)); /* leak: buffer */
}

static PyObject *small_buffer(PyObject *module, PyObject *unused) {
    return drop(PyMem_Malloc(234)); /* leak: small_buffer */
}

static PyObject *small_object(PyObject *module, PyObject *unused) {
    return drop(PyBytes_FromStringAndSize(NULL, 123)); /* leak: small_object */
}

static PyObject *large_object(PyObject *module, PyObject *unused) {
    return drop(PyBytes_FromStringAndSize(NULL, 4321)); /* leak: large_object */
}

static PyObject *container(PyObject *module, PyObject *unused) {
    PyObject *list = PyList_New(700); /* leak: container */
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(list); i++)
        PyList_SET_ITEM(list, i, Py_NewRef(Py_None));
    return drop(list);
}

static PyObject *hold(PyObject *module, PyObject *object) {
    return drop(Py_NewRef(object));
}

static PyMethodDef functions[] = {
    {"buffer", buffer, METH_NOARGS},
    {"small_buffer", small_buffer, METH_NOARGS},
    {"small_object", small_object, METH_NOARGS},
    {"large_object", large_object, METH_NOARGS},
    {"container", container, METH_NOARGS},
    {"hold", hold, METH_O},
    {0},
};

PyMODINIT_FUNC PyInit_careless(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "careless", NULL, -1, functions};
    return PyModule_Create(&definition);
}
