/* With --rotate, the chunk that is being written, and what the user has asked for. */
#pragma once

#include "support.h"

extern struct chunk_state {
    uint32_t serial; /* from 1 up in each run, and 0 without --rotate */
    uint64_t run;    /* a random number, which the chunks of one run share */
    uint64_t began;
    long long epoch_offset; /* 0 until it is first needed */
    uint64_t bytes;         /* of its packets so far */
} this_chunk;

extern struct rotation {
    uint64_t period_ns;           /* NEVER without --rotate */
    uint64_t keep_bytes, keep_ns; /* 0 for no limit */
} rotation;

/* A chunk is cut short once its news take this part of `keep_bytes`. */
#define PARTS_OF_KEEP 8
