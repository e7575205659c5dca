/* The program's seccomp filters. A filter may kill for a call that only the agent makes, so the
 * agent keeps a copy of each and runs it before every call of its own.
 *
 * Filters are taken to bind every thread. Safe in a signal handler, after fork and under threads.
 */
#pragma once

#include "compiler.h"

struct sandbox_filter {
    struct sandbox_filter *next;
    uintptr_t thread; /* the one that `vfork_child` has borrowed */
    int vfork_child;  /* the pid that alone has this filter, or 0 */
    uint32_t length;  /* 0 forbids everything */
    bool withdrawn, is_inherited;
    uint64_t code[]; /* each a `struct sock_filter` */
};

extern struct sandbox_filter *sandbox_filters;
extern void (*sandbox_doubt)(void);

static inline bool sandbox_active(void) {
    return LOAD(sandbox_filters) != NULL;
}

bool sandbox_allows(long number, const long arguments[6]);

/* Has `resolve` called once, before the agent's next system call. NULL takes that back. */
static inline void sandbox_set_doubt(void (*resolve)(void)) {
    STORE(sandbox_doubt, resolve);
}
void sandbox_resolve_doubt(void);

/* Goes through those that bind the caller, from NULL to NULL. */
struct sandbox_filter *sandbox_next(const struct sandbox_filter *after);

/* How many the process has beyond the collector's own, as far as the agent knows. */
long sandbox_known_count(void);

/* Takes one that came across an exec, with the count that was known then. Only at the start. */
void sandbox_inherit(struct sandbox_filter *filter, long known_count);

/* Call before the kernel installs `program`, a `struct sock_fprog`. A vfork child gives its pid,
 * since it shares our memory but not its filters with its parent; any other caller gives 0. */
struct sandbox_filter *sandbox_add(const void *program, int vfork_child);
/* The same for strict mode. */
struct sandbox_filter *sandbox_add_strict(void);
/* Call after, with the outcome. */
void sandbox_settle(struct sandbox_filter *filter, bool installed);

/* For an attach, with the other threads stopped: the collector has read the filters from the
 * kernel. Each is its length and then its instructions. */
void sandbox_forget(void);
void sandbox_adopt(const uint64_t *filters, size_t words);

/* Given the kernel's count of filters beyond those that the collector itself runs under, forbids
 * every call if some came in unseen. Returns whether all are known. */
bool sandbox_reconcile(long count);
