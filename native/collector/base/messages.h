/* Messages from agents, which may carry descriptors. */
#pragma once

#include <sys/types.h>

/* As recv, without waiting. Each of `fds` is -1 if it did not come. */
ssize_t receive_with_descriptors(int connection, void *bytes, size_t size, int fds[2]);
