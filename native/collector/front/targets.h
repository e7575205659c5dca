/* Checks what is to be attached to, so that a refusal comes early and in plain words. */
#pragma once

#include "words.h"

/* The process that `pid` is, or is a thread of. */
pid_t targets_checked_pid(const char *pid);

/* Empty if it has gone. */
const char *targets_name(const char *pid);

/* Adds its folder and its members. `path` is a folder, or a name as /proc/PID/cgroup gives it. */
void targets_add_cgroup(struct words *plan, const char *path);
