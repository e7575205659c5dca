#include <Python.h>

#include "base/crc32.h"

static PyObject *crc32(PyObject *module, PyObject *data) {
    (void)module;
    Py_buffer view;
    if (PyObject_GetBuffer(data, &view, PyBUF_SIMPLE))
        return NULL;
    uint32_t crc = crc32_update(0, view.buf, view.len);
    PyBuffer_Release(&view);
    return PyLong_FromUnsignedLong(crc);
}

static PyMethodDef methods[] = {{"crc32", crc32, METH_O, "The same as zlib's."}, {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_checksum",
                                 .m_methods = methods};

PyMODINIT_FUNC PyInit__checksum(void) {
    return PyModuleDef_Init(&definition);
}
