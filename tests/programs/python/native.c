/* An extension that allocates, calls back, lets go of the GIL and makes mistakes. */
#include <Python.h>
#include <signal.h>
#include <stdbool.h>

static void *volatile kept;

static PyObject *allocate(PyObject *module, PyObject *size) {
    kept = malloc(PyLong_AsSize_t(size));
    Py_RETURN_NONE;
}

static PyObject *call_back(PyObject *module, PyObject *function) {
    return PyObject_CallNoArgs(function);
}

static PyObject *allocate_apart(PyObject *module, PyObject *number) {
    size_t size = PyLong_AsSize_t(number);
    PyThreadState *state = PyEval_SaveThread();
    kept = malloc(size);
    PyEval_RestoreThread(state);
    Py_RETURN_NONE;
}

static PyObject *churn_apart(PyObject *module, PyObject *descriptor) {
    int fd = PyLong_AsLong(descriptor);
    PyEval_SaveThread();
    for (bool is_first = true;; is_first = false) {
        void *volatile block = malloc(40);
        free(block);
        if (is_first && write(fd, "", 1) < 0)
            abort();
    }
}

static void on_alarm(int number) {
    void *volatile block = malloc(777);
    free(block);
}

/* The script must not call malloc meanwhile, which is not made for this. */
static PyObject *allocate_at_alarms(PyObject *module, PyObject *unused) {
    on_alarm(0);
    signal(SIGALRM, on_alarm);
    Py_RETURN_NONE;
}

static PyObject *crash(PyObject *module, PyObject *unused) {
    kept = NULL;
    *(volatile int *)kept = 1;
    Py_RETURN_NONE;
}

static PyObject *free_twice(PyObject *module, PyObject *unused) {
    free(kept = malloc(24));
    free(kept);
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"allocate", allocate, METH_O},
    {"call_back", call_back, METH_O},
    {"allocate_apart", allocate_apart, METH_O},
    {"churn_apart", churn_apart, METH_O},
    {"allocate_at_alarms", allocate_at_alarms, METH_NOARGS},
    {"crash", crash, METH_NOARGS},
    {"free_twice", free_twice, METH_NOARGS},
    {NULL},
};

PyMODINIT_FUNC PyInit_native(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "native", NULL, -1, functions};
    return PyModule_Create(&definition);
}
