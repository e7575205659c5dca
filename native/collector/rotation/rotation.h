/* --rotate: ends one chunk and begins the next.
 *
 * The program and its agents know nothing of it. The collector writes all that it has heard into
 * the old chunk, and then turns to new files, so each sample and event is in exactly one chunk. Ids
 * hold for the whole run, and a new chunk repeats what it needs of the earlier ones. */
#pragma once

#include "base/support.h"

/* Rotates if that is due. Returns when to call it again. */
uint64_t rotation_poll(uint64_t now);
