/* Finding who could end each wait. Each of these passes over the waits that are not of its kind. */
#pragma once

#include "waiter.h"

/* Locks, joins and other futexes. */
void find_futex_owner(struct waiter *waiter);

/* Waits for a child to end, or after a vfork, to exec. */
void find_children(struct waiter *waiter);

/* Pipes and file locks, for all waiters at once, since their holders may be anywhere. */
void find_file_holders(void);
