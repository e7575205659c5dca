/* The file behind a segment: a sealed memfd, or before Linux 3.17 a file that has no name any more.
 * Safe in a signal handler, after fork and under threads. */
#pragma once

#include "compiler.h"

/* What follows the folder in the name of the second kind. */
#define SHARED_FILE_PREFIX "/forktail-segment-"

struct shared_file {
    int fd; /* or -errno */
    uint32_t size;
    bool is_plain;
};

/* Of `size` bytes or, if it is plain, perhaps fewer. */
struct shared_file shared_file_create(uint32_t size);

/* To touch a page of a plain file is fatal if its file system is full. This takes the room for the
 * pages of a mapped range beforehand, and says whether there was any. It changes no byte. */
bool shared_file_reserve(void *begin, size_t size);
