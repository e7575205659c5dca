/* Starts the command as if the collector were not there: the same descriptors, signal state, limits
 * and process group, and the same environment but for the agent's two variables. */
#pragma once

#include "images/listener.h"

struct launch {
    pid_t pid;
    int go_fd;
    int failure_fd;
};

/* Splits into the collector, in which this returns with every signal blocked, and the command,
 * which waits. With --background it is the command that keeps the pid. */
void launch_prepare(struct launch *launch, const struct listener_address *address);

/* Lets the command exec. Returns 0, or the errno of its failure. */
int launch_release(struct launch *launch);

/* Forks a process that the caller's waits will never see, so that the command has no child that it
 * does not know of. Returns 0 in that process, -1 on failure, and otherwise a positive number. */
pid_t launch_fork_detached(void);

/* What a shell would exit with for that errno. */
int launch_failure_status(int error);

/* The NAME=value that tells an agent what to record. */
char *launch_configuration(const struct listener_address *address);
