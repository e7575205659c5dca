/* The processes that forktail itself consists of, which are never recorded. */
#pragma once

#include "support.h"

/* Each is 0 if there is none. */
extern pid_t witness_pid; /* see launch/signals.h */
extern pid_t guard_pid;   /* see inject/leaving.h */

bool is_own_process(pid_t pid);
