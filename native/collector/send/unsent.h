/* The file in which frames wait on the sender's disk. It holds what a connection would carry: a
 * hello without the token, and then frames in order. So `forktail resume` needs nothing else, and
 * a kill leaves at worst a torn frame at the end. It is locked for as long as it is open. */
#pragma once

#include "frames.h"

#define UNSENT_FILE "unsent"

extern struct unsent {
    int fd;             /* -1 while there is none */
    uint64_t begin;     /* where the first frame is */
    uint64_t size;      /* up to the end of the last whole frame */
    uint64_t base;      /* the number before the first frame's */
    uint64_t last;      /* the last frame's */
    bool has_end_frame; /* so it is all the rest of the recording */
    bool is_damaged;    /* after `size`, so it is never removed */
} unsent;

/* These two return false with errno set. The first frame to be appended follows number `base`. */
bool unsent_create(uint64_t base);
bool unsent_append(const uint8_t *frame, size_t size);

/* How much more it may take while the program runs, which needs the disk too: it stays no larger
 * than what is left free. Nothing where files are kept in memory, which is --spool's to limit,
 * until the last save, which frees the spool. */
uint64_t unsent_allowance(bool is_last);

/* Opens one that an earlier collector left, and takes the recording's identity from it. False with
 * EWOULDBLOCK if it is in use, and with EBADMSG if it is no such file. */
bool unsent_open(void);

/* Where the frame after `number` is. From one call to the next, `number` must not fall. */
uint64_t unsent_offset_after(uint64_t number);

/* Calls `visit` with each frame, until it returns false. Returns whether all were visited. */
bool unsent_each(bool (*visit)(const uint8_t *frame));

/* Returns whether it would now survive a power cut. */
bool unsent_sync(void);

void unsent_remove(void);
