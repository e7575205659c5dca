/* Writes a run again in the one layout that forktail/ctf/tsdl/writer.py declares: little-endian,
 * every field on a byte boundary, every string in UTF-8 with a NUL. */
#pragma once

#include "plan.h"

/* _decoder.pyi describes it. */
PyObject *encode_run(PyObject *module, PyObject *args);
