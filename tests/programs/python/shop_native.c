/* An extension with two leaks and a crash. With -DHOST, a program that has it built in. */
#include <Python.h>

static void *volatile sink;

/* Named like an allocation wrapper, which it is not. */
static PyObject *lose_malloc(PyObject *self, PyObject *none) {
    sink = malloc(2001); // the block
    sink = NULL;
    Py_RETURN_NONE;
}

static PyObject *lose_bytes(PyObject *self, PyObject *none) {
    sink = PyBytes_FromStringAndSize(NULL, 100); // the object
    sink = NULL;
    Py_RETURN_NONE;
}

static PyObject *crash(PyObject *self, PyObject *none) { return PyObject_Repr((PyObject *)8); }

static PyMethodDef methods[] = {{"lose_malloc", lose_malloc, METH_NOARGS},
                                {"lose_bytes", lose_bytes, METH_NOARGS},
                                {"crash", crash, METH_NOARGS},
                                {0}};
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "shop_native", 0, -1, methods};

PyMODINIT_FUNC PyInit_shop_native(void) { return PyModule_Create(&module); }

#ifdef HOST
static int run_script(const char *text) { return PyRun_SimpleString(text); }

int main(int count, char **arguments) {
    PyImport_AppendInittab("shop_native", PyInit_shop_native);
    Py_Initialize();
    return run_script(arguments[1]) || Py_FinalizeEx();
}
#endif
