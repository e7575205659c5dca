/* Streams a recording instead of writing it. The local folder holds the control socket and what
 * has to wait on the disk. It is removed at the end, unless the relay has not taken everything.
 *
 * Two kinds of line are reported, each with a sentence for the user:
 *
 *   relay TEXT   something is wrong, or has come right
 *   sent TEXT    all of it is on the relay's disk */
#pragma once

#include "settings.h"

/* The last part of `folder` is also the recording's name at the relay. */
void send_open(const char *folder);

/* These two ignore the spool's size, which is for overflow.h to mind. They return false with errno
 * set if memory is short. */
bool send_packets(const char *file, uint64_t offset, const void *bytes, size_t size,
                  uint32_t events);
bool send_metadata(const char *trace, const char *copy, const char *text, size_t size);

/* A copy of a binary. The file is read bit by bit, when the spool is nearly empty. */
void send_binary(uint32_t id, int fd, uint64_t size);
void send_binary_bytes(uint32_t id, const void *bytes, size_t size);

/* A new chunk, which its metadata has begun, is to share the copy of a binary with the one before.
 */
bool send_carry(uint32_t id);

/* Small frames wait for this, to go out together. */
void send_flush(void);

/* The recording has ended. Returns the local folder. */
const char *send_close(void);

/* Adds to the spool what there is now room for: pieces of binaries, and once closed, the end. */
void send_refill(void);
