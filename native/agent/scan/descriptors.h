/* What libc notes of each thread. Its layout is private and changes with the version, so each field
 * is found by what it holds. What cannot be found is left empty, and its memory then stays a root.
 * Call only inside memory_guarded. */
#pragma once

#include "elf/object.h"

struct descriptor {
    uintptr_t pointer;       /* the thread pointer */
    struct range stack;      /* with the static TLS and the descriptor; empty for the main thread */
    struct range notes;      /* the fields from before `start` to after `stack` */
    const uintptr_t *start;  /* the thread's function, and after it its argument */
    const uintptr_t *result; /* what it returned, or what the stack's last thread did */
    const uintptr_t *modules; /* two words for each module's TLS, from 1 to modules[-2] */
    bool has_ended;           /* or is on its way out */
    bool is_reaped;           /* nobody can join it any more */
};

/* Call first in each scan. */
void descriptors_begin_scan(void);

struct descriptor descriptor_at(uintptr_t thread_pointer);

/* Visits the threads that glibc knows, alive or not. It keeps ended ones to use their stacks again.
 */
void descriptors_each(void (*visit)(const struct descriptor *, void *), void *context);

/* Whether a module has been unloaded since a thread's table was of this generation. Known from
 * glibc 2.34. */
bool descriptors_module_is_gone(size_t number, uintptr_t generation);

/* Where the static TLS of a thread may be. It is no bound on what else is there. */
struct range descriptor_tls_reach(const struct descriptor *descriptor);

/* Where libc's fields for a thread are, with perhaps some that are not. */
struct range descriptor_range(uintptr_t thread_pointer);

/* Where a module's TLS begins, or 0 if the thread has none yet. `order` counts the modules that
 * have TLS, from 1. */
uintptr_t descriptor_tls(const struct descriptor *descriptor, const struct link_map *object,
                         size_t order);

/* Where a module's static TLS begins, or 0 if it has none. Known from glibc 2.34. */
uintptr_t descriptor_static_tls(const struct descriptor *descriptor, const struct link_map *object);
