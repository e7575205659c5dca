/* With --rotate, a copy of each event that a later chunk may have to repeat, so as to open alone.
 *
 * What is known of the recording and of its live processes is repeated at the start of each chunk,
 * in the stream `seam`. A definition is repeated when a chunk first refers to it. What is about a
 * process goes when the process does, so the ledger does not grow with their number. */
#pragma once

#include "base/support.h"

enum subject {
    OF_RECORDING,
    OF_PROCESS,
    OF_IMAGE,
    OF_BINARY,
    OF_FUNCTION,
    OF_LOCATION,
    OF_LOCK,
};

/* Takes in an event that is being written, if it is of a kind that lasts. */
void ledger_note(const uint8_t *event, size_t size);

/* Repeats a definition, unless this chunk has it. */
void ledger_recall(enum subject subject, uint32_t id);

void ledger_forget(enum subject subject, uint32_t id);

/* Forgets the processes that have gone. All that is still to be heard of them must be written
 * before the chunk ends. */
void ledger_sweep(void);

/* For the start of a chunk. */
void ledger_repeat(void);
