/* Puts the agent where every descendant can load it, and where none of another ABI trips over it.
 *
 * On most devices the kit's own folder will do. Otherwise there is a copy, laid out for $LIB as
 * capture/staging.py does it. It is kept, because a daemon may exec long after recording. */
#pragma once

#include "words.h"

/* The entry for LD_PRELOAD, for the agent that is beside this program. */
const char *staging_preload(const char *own_name, bool attaches);
