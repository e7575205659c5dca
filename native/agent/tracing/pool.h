/* An image's chunks. Lock-free: safe in a signal handler, after fork and under threads. */
#pragma once

#include "chunks.h"

/* Call in a fork child, and once after an exec. */
void pool_begin_image(void);

/* An open chunk for the calling thread, or NULL. A thread's first may exceed --trace-buffer, so
 * that a busy thread cannot keep a quiet one from being heard at all. */
struct chunk *pool_take(int tid, bool is_first);

/* A quick test, for a thread that is dropping events. */
bool pool_is_exhausted(void);

void pool_seal(struct chunk *chunk);
