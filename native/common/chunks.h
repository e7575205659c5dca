/* The records by which tracepoints pass through a segment.
 *
 * A thread writes its events to a chunk of its own, so a killed writer costs one event and blocks
 * nobody. The collector reads chunks while they fill, and frees them once sealed. An image takes a
 * new one only if none is free, so its memory grows only while the collector is behind. */
#pragma once

#include "description.h"
#include "segment.h"

#define TRACEPOINT_BITS 14
#define MAX_TRACEPOINTS (1u << TRACEPOINT_BITS)
#define CHUNK_BYTES (64u << 10)
#define MAX_EVENT_FRAMES 128u

/* A switch for each tracepoint, on pages of their own within the record. A fork child maps its own
 * over its parent's, so that the addresses in its call sites stay good. */
struct switches_record {
    struct record header;
    uint32_t first; /* from the start of the record */
};

/* A span has two numbers: the next is its end's. */
struct tracepoint_record {
    struct record header;
    uint64_t dropped WIDE_ALIGNED;
    uint32_t number;
    uint32_t constant_count;
    uint64_t constants[]; /* and then the description */
};

/* Above the state is a count of uses, so that a chunk that is open again is not taken for the same.
 */
enum { CHUNK_TAKEN, CHUNK_OPEN, CHUNK_SEALED, CHUNK_FREE, CHUNK_STATES };

struct chunk {
    struct record header;
    uint32_t state;
    uint32_t used; /* by whole events */
    int32_t tid;
    char name[16];
    uint8_t events[CHUNK_BYTES - 36];
};

/* Fields follow, unaligned. A run is a 16-bit count and its items. Then comes a 32-bit count of the
 * bytes that were cut, if any were, and then the stack's frames, innermost first. */
struct __attribute__((packed)) chunk_event {
    uint16_t tag;  /* the tracepoint's number, and the bits below */
    uint16_t size; /* of what follows */
    uint64_t ticks;
};

LAID_OUT(tracepoint_record, constants, 24);
LAID_OUT(chunk, events, 36);

enum { EVENT_IS_CUT = MAX_TRACEPOINTS, EVENT_HAS_STACK = 2 * MAX_TRACEPOINTS };
