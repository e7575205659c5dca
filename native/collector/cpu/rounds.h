/* Looking at every thread in turn: for --off-cpu, for the sampler that needs no perf events, and
 * for a snapshot. */
#pragma once

#include "base/support.h"

/* Rounds are at least a millisecond apart, which is as fine as the event loop's timer. */
#define ROUNDS_DEFAULT_FREQUENCY 99u
#define ROUNDS_MAX_FREQUENCY 500u

/* Makes a round if one is due. Returns when to call again. */
uint64_t rounds_poll(uint64_t now);

/* Takes one sample of each thread, whether it runs or waits. */
void rounds_snapshot(void);

/* The same in the course of --off-cpu, from the waits that it knows. It stops no thread. */
void rounds_tell_waits(uint64_t now);

/* Lets go of every thread. */
void rounds_finish(void);
