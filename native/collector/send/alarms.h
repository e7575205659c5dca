/* Wakes the sender from the collector's loop, which knows only of input, when its descriptors are
 * ready or a time has come. */
#pragma once

#include "base/support.h"

/* The first call of `wake` is at the loop's next turn. */
void alarms_init(void (*wake)(void));

/* Replaces what is waited for. A descriptor may be -1, and both may be the same. A wake may come
 * before `deadline`. False if a descriptor is of a kind that cannot be watched. */
bool alarms_set(int readable, int writable, uint64_t deadline);
