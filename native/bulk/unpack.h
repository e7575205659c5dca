/* Reads the packed columns of a recording's events. */
#pragma once

#include "column.h"

PyObject *unpacked(PyObject *module, PyObject *arguments);
