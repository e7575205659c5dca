/* Decides when an image's memory has moved so far from what is written that it must be written now,
 * between the readings that thin out with age. The collector may be killed with the program, as in
 * a container that runs out of memory, and then only what is on the disk tells what took it.
 *
 * A new high is always written, and so is a move that is large in any heap. A smaller one is paid
 * for from an allowance, so that everyday swings cost a bounded rate. Each size of move has an
 * allowance of its own. */
#pragma once

#include "base/support.h"

/* How often to ask. With the wait for the next poll, it leaves half a second to spare. */
#define MOVES_CHECK_NS (400 * MILLISECOND_NS)
#define LEAST_MOVE_BYTES (2u << 20)
#define MOVE_SIZES 3

/* The first three are written as sites' totals, and the others as a sample. */
enum figure {
    SITES_LIVE,
    SITES_PEAK,
    SITES_MAPPED,
    SAMPLE_HEAP,
    SAMPLE_MAPPED,
    SAMPLE_RSS,
    FIGURES
};

struct moves {
    uint64_t written[FIGURES], highest[FIGURES];
    uint64_t paid_until[MOVE_SIZES];
    uint64_t withheld; /* the size of a move that is waiting for its allowance */
    bool is_settling;  /* a large move was written last time, and its tail may be small */
};

struct move {
    uint64_t bytes; /* 0 if nothing has moved far enough */
    bool is_new_high;
    bool is_tail;
};

/* The least move of a figure that counts as large. */
uint64_t moves_threshold(uint64_t level);

struct move moves_measure(struct moves *moves, const uint64_t figures[FIGURES]);

/* Whether to write it now. If so, `moves_pay` must follow. */
bool moves_admit(struct moves *moves, struct move move, uint64_t now);
void moves_pay(struct moves *moves, struct move move, size_t bytes_written, uint64_t now);
