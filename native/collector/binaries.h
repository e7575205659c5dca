/* The files that stacks pass through, and the places in them. Each is written once for the whole
 * recording, however many processes use it. */
#pragma once

#include "support.h"

struct binary_name {
    const char *path; /* as the process sees it */
    const uint8_t *build_id;
    size_t build_id_size;
};

/* Returns the file's id. It is opened now, through `fd` if that is not -1, since it may be deleted
 * or rebuilt before recording ends. */
uint32_t binary_id(struct binary_name name, pid_t pid, int fd);

/* Copies into the recording each file that its path no longer leads to. */
void binaries_rescue(void);

/* An id from 1 up. `binary` is 0 for an address outside any file. */
uint32_t location_id(uint32_t binary, uint64_t offset);

/* Writes the locations that are new since the last call. */
void locations_flush(void);
