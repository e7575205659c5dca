/* The chunks' folders on this machine, and --keep. relay/chunks.py does the same at a relay.
 *
 * A folder gets its name only once it can be opened, and loses it before any of it is deleted. Its
 * mark is a file that says whose it is. Renaming that finishes it, which needs no room. */
#pragma once

#include "base/support.h"

/* Takes the recording's folder over from any earlier run, or fails if one is still writing. */
void chunk_folders_open(void);

/* Makes the next chunk's folder, under a hidden name. Returns its descriptor, or -1. */
int chunk_folders_draft(void);

/* Gives the draft the copy of a binary that the present chunk has. */
bool chunk_folders_carry(int draft, uint32_t binary);

/* Finishes the chunk before, names the draft, and deletes what --keep has no room for. */
void chunk_folders_publish(void);

/* Finishes the last chunk. */
void chunk_folders_close(void);

/* Deletes the present chunk, of a recording that could not start. */
void chunk_folders_abandon(void);
