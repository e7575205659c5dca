/* The state of glibc's loader in another process. Its locks have no names, but are all recursive
 * mutexes in its data, and each of those holds the id of the thread that has it. */
#pragma once

#include "landmarks.h"

#define LOADER_UNREADABLE UINT64_MAX

/* The address of a lock that the thread has, or 0, or LOADER_UNREADABLE. */
uint64_t loader_lock_of(const struct landmarks *landmarks, const struct hold *hold, pid_t tid);

/* Whether no object is half loaded or half unloaded. */
bool loader_is_consistent(const struct landmarks *landmarks, const struct hold *hold);

/* Whether it is locked or half changed, with no thread left to finish. So it stays in the child of
 * a fork that came while another thread was in it. Call with all threads held. */
bool loader_is_abandoned(const struct landmarks *landmarks, const struct hold *hold);
