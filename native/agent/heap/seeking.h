/* Finds the site of a call that has no memo among the thread's own.
 *
 * Safe in a signal handler, after fork and under threads. Call with the thread's state entered. */
#pragma once

#include "python_sites.h"

ALWAYS_INLINE struct sighting site_seek_inline(struct thread *thread, const struct caller *caller,
                                               enum hook hook) {
    if (unlikely(PEEK(modules_interpreter)))
        return python_sites_seek(thread, caller, hook);
    const struct frame *top = walk(&thread->walker, caller);
    return (struct sighting){top ? site_for(thread, top, hook) : 0, .is_nested = !top};
}

struct sighting site_seek(struct thread *thread, const struct caller *caller, enum hook hook);
