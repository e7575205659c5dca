/* What one process has resident, and of which kind. */
#pragma once

#include "segments/log.h"

struct resident {
    uint64_t bytes;
    uint64_t shared_bytes, file_bytes; /* both 0 if the kernel does not tell them apart */
    unsigned long extent, extent_at_list, backed_pages;
    uint64_t rests_until;
    uint64_t list; /* a hash of the shared mappings that were last written */
};

/* Returns false, and changes nothing, if /proc no longer describes this image. */
bool resident_read(struct resident *resident, const struct log *log);

/* Writes the list of the process's shared memory, if it uses much and that has changed. */
void resident_write_shared(struct resident *resident, const struct log *log, uint64_t at);
