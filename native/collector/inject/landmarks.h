/* What has to be known of a process before the agent can be loaded into it. All of it comes from
 * its files, with no thread stopped. */
#pragma once

#include "hold.h"
#include "unwind/spaces.h"

struct landmarks {
    struct space space;
    const struct object *libc, *threads_library, *loader;

    uint64_t dlopen, dlerror, errno_location, syscall; /* dlerror may be 0 */
    uint64_t mutex_unlock;
    int64_t dlerror_from_errno; /* where the thread's last dlerror is kept; 0 if dlopen leaves it */
    uint64_t loader_data, loader_data_size;
    uint64_t loader_state; /* its r_debug */
    uint64_t cave;         /* unused bytes that may be executed, enough for the stub */

    /* The starts of the functions that may hold a lock which dlopen needs, and the objects of
     * which any may: an allocator's library has threads and destructors of its own. */
    struct id_map forbidden, allocators;
    struct id_map lock_free; /* the starts of some functions of libc that take no lock */
};

enum cause landmarks_init(struct landmarks *landmarks, const struct hold *hold);
void landmarks_deinit(struct landmarks *landmarks);
