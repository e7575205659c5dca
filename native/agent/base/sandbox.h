/* The program's seccomp filters. A filter may kill for a call that only the agent makes, so the
 * agent keeps a copy of each and runs it before every call of its own.
 *
 * Filters are taken to bind every thread. Safe in a signal handler, after fork and under threads.
 */
#pragma once

#include "compiler.h"

struct sandbox_filter;
extern struct sandbox_filter *sandbox_filters;

static inline bool sandbox_active(void) {
    return LOAD(sandbox_filters) != NULL;
}

bool sandbox_allows(long number, const long arguments[6]);

/* Call before the kernel installs `program`, a `struct sock_fprog`. */
struct sandbox_filter *sandbox_add(const void *program);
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
