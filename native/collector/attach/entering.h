/* Puts the agent into each process of an attach: those that were there, and those that start later
 * without it. Every result is written to the recording. */
#pragma once

#include "images/listener.h"

/* Enters the processes that are there now. Each failure is reported too. Returns false if there
 * were some, and no success. `began` is when what was asked for could first be recorded. */
bool entering_begin(const struct listener_address *address, uint64_t *began);

void entering_poll(void);

/* Takes the agent's hooks out of every process. */
void entering_finish(void);
