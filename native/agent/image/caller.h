/* The agent's calls on the collector's sockets. None waits, or leaves a descriptor open. */
#pragma once

#include "segment.h"

/* Sends the segment's descriptor, unless `hello` has a room or an address. Returns 0 or -errno:
 * EAGAIN if the queue is full, and ETOOMANYREFS if this user has too many descriptors in flight. */
long caller_deliver(struct hello hello, int segment_fd);

/* `copy` may be negative. Returns 0 or -errno. */
long caller_offer(struct offer offer, int fd, int copy);

bool caller_finds_collector(void);

/* As of the last call. */
bool caller_is_collector(int pid);

struct room {
    long mapping; /* of its first window */
    uint32_t number, size;
};

/* Takes one in the annex. That needs the right to look at the collector's descriptors in /proc. */
bool caller_take_room(struct room *room);
