/* A signal stack for each thread that has none of the program's, since the kernel needs somewhere
 * to put the signal of a stack overflow. They are never freed: one passes to a new thread once its
 * own is gone.
 *
 * Safe in a signal handler, after fork and under threads. */
#pragma once

#include <signal.h>

#include "elf/object.h"

/* Gives one to the calling thread, and to each that pthread_create starts from now on. Call at the
 * start. */
void spare_stacks_begin(void);

/* The one that has this address, or an empty range. */
struct range spare_stack_at(uintptr_t address);

bool spare_stack_is_own(uintptr_t address);

/* Call after the program has set its signal stack, or asked for it. Either may be NULL. */
void spare_stacks_hide(const stack_t *now, stack_t *old);

/* The program's own function, given the one that libc started a thread with. */
uintptr_t spare_stacks_thread_function(uintptr_t function);
