/* The seccomp filters of one thread of another process. */
#pragma once

#include "base/support.h"
#include "call.h"

#define GET_FILTER 0x420c /* PTRACE_SECCOMP_GET_FILTER */

/* How many filters it has, or -1 in strict mode. */
long seccomp_count(pid_t tid);

/* Whether a process's `count` filters are among those that we run under ourselves. */
bool seccomp_is_shared(long count, pid_t pid);

/* Whether a stopped thread's are known to let a call through. */
bool seccomp_allows(const struct call *call);
