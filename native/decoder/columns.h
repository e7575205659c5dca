/* Events as columns of numbers or of Python objects. */
#pragma once

#include "plan.h"

/* _decoder.pyi describes it. */
PyObject *read_columns(PyObject *module, PyObject *args);
