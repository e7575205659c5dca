/* What a leak scan of a running process cannot learn from inside it. */
#pragma once

#include "hold.h"

struct kernel_roots {
    bool may_copy; /* a fork would copy all that may hold a pointer, and would wait for nobody */
    int *polls;    /* its epoll descriptors */
    size_t poll_count, poll_capacity;
    uint64_t *words;
    size_t word_count, word_capacity;
};

/* Call before the threads are stopped. `wiped_page` is the agent's own. */
void kernel_roots_init(struct kernel_roots *roots, pid_t pid, uint64_t wiped_page);
void kernel_roots_deinit(struct kernel_roots *roots);

/* Reads the pointers that it has given to epoll. A server may have no other to a connection. */
void kernel_roots_read(struct kernel_roots *roots, pid_t pid);
