/* Copies a run's events behind LTTng's large event header, with their payloads as they are. */
#pragma once

#include "plan.h"

/* _decoder.pyi describes these. */
PyObject *copy_run(PyObject *module, PyObject *args);
PyObject *run_clocks(PyObject *module, PyObject *capsule);
PyObject *run_types(PyObject *module, PyObject *capsule);
