/* What only a file's section headers can say. Safe anywhere. */
#pragma once

#include "object.h"

/* The link-time addresses of `.eh_frame` in the file at `path`, which must have this entry point.
 * Some toolchains, as musl-gcc, make no program header that leads to it. Empty if there is none. */
struct range sections_find_frames(const char *path, uintptr_t entry);
