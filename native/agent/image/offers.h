/* A library that has just been unpacked may be deleted or written over before the collector has
 * heard of it. So the agent hands over each new one while it is still there.
 *
 * Nothing here waits. It needs a stack of the agent's, and is then safe anywhere. */
#pragma once

#include "base/sys.h"

/* Whether it is one of the system's libraries, which are left alone. */
bool offers_pass_over(const char *path);

/* If the file is new, offers it. With one that is being loaded go those of its folder that it
 * needs. */
void offers_make(const char *path, bool is_being_loaded);

static inline uint64_t modified_ns(const arch_stat *file) {
    return file->st_mtim.tv_sec * SECOND_NS + file->st_mtim.tv_nsec;
}
