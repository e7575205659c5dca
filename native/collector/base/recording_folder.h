/* The files of the recording on this machine. */
#pragma once

#include "support.h"

extern int recording_fd; /* of the folder */
extern int files_fd;     /* where the traces and binaries go: the same, or a chunk inside it */

/* Where a binary's copy is, below the folder. The text lasts until the next call. */
const char *binary_copy_name(uint32_t id);

/* These two write into the folder even if the recording is being streamed. */
bool folder_write(const char *name, uint64_t offset, const void *bytes, size_t size);
bool folder_write_metadata(const char *trace, const char *copy, const void *text, size_t size);

/* With all that is in it. */
void folder_remove(const char *path);
