/* Pointers that the program has handed to the kernel, and will get back: an epoll set's data, a
 * timer's value, and what waits in a pipe. Nothing is taken or changed. Call with the other threads
 * stopped. A live scan gets these from the collector instead, since its copy has none of them. */
#pragma once

#include "elf/object.h"

/* `visit` is given a copy, which is aligned and good until it returns. */
void kernel_held_each(void (*visit)(struct range copy, void *context), void *context);
