/* Finds LTTng-UST as it is loaded, and hooks it. A program without it pays nothing.
 *
 * LTTng's header gives every file that includes it a constructor, which opens the library of
 * tracepoints by name. The first of these runs before any provider has registered. */
#pragma once

#include "compiler.h"

/* Call before each dlopen. */
void lttng_before_loading(const char *path, bool is_deep);
