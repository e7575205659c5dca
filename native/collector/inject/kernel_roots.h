/* What a leak scan of a running process cannot learn from inside it. */
#pragma once

#include "hold.h"

struct kernel_roots {
    uint64_t wiped_page; /* the agent's own */
    bool may_copy; /* a fork would wait for nobody, and nothing is unforked but those listed */
    size_t unforked_count;
    int *polls; /* its epoll descriptors */
    size_t poll_count, poll_capacity;
    uintptr_t *words; /* the payload of a DOOR_SCAN */
    size_t word_count, word_capacity;
};

/* Call before the threads are stopped. */
void kernel_roots_init(struct kernel_roots *roots, pid_t pid, uint64_t wiped_page);
void kernel_roots_deinit(struct kernel_roots *roots);

/* Call once they are. It also reads the pointers that the process has given to epoll and to timers:
 * a server may have no other to a connection. */
void kernel_roots_read(struct kernel_roots *roots, const struct hold *hold);
