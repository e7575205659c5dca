/* Pointers that the program has handed to the kernel, and will get back: an epoll set's data and a
 * timer's value. Pipes and sockets are left alone, since even a look can wait for another process.
 *
 * Call with the other threads stopped. A live scan gets these from the collector instead, since its
 * copy has none of them. */
#pragma once

#include "elf/object.h"

/* `visit` is given a copy, which is aligned and good until it returns. Returns -errno if some may
 * have been missed, else 0. */
int kernel_held_each(void (*visit)(struct range copy, void *context), void *context);
