#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "base/crc32.h"

static PyObject *crc32(PyObject *module, PyObject *args) {
    (void)module;
    Py_buffer view;
    unsigned crc = 0;
    if (!PyArg_ParseTuple(args, "y*|I", &view, &crc))
        return NULL;
    crc = crc32_update(crc, view.buf, view.len);
    PyBuffer_Release(&view);
    return PyLong_FromUnsignedLong(crc);
}

static PyMethodDef methods[] = {{"crc32", crc32, METH_VARARGS, "The same as zlib's."}, {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_checksum",
                                 .m_methods = methods};

PyMODINIT_FUNC PyInit__checksum(void) {
    return PyModuleDef_Init(&definition);
}
