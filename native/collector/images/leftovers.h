/* Removes the sockets that killed collectors have left.
 *
 * Each run lists its own in a file that it keeps locked, in a folder of its user's. So the next run
 * reads one small folder, however large /tmp is, and a list that it can lock is a dead run's. */
#pragma once

#include "base/support.h"

/* Tidies up after dead runs, and begins this one's list. If that fails, recording goes on. */
void leftovers_open(void);

/* A socket that this run has just made. `with_folder` is for one whose folder is of no use empty.
 */
void leftovers_add(const char *path, bool with_folder);

/* Call when this run has removed its own. */
void leftovers_close(void);
