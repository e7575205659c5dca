/* The frames that the relay has not acknowledged yet, oldest first. It takes memory only for what
 * it holds; overflow.h keeps it within its size. */
#pragma once

#include "frames.h"

struct frame {
    struct frame *next;
    uint64_t number;
    enum frame_type type;
    uint32_t events; /* how many are in it */
    size_t size;
    uint8_t *bytes; /* the head, then the payload */
};

/* A payload is a few fields, then bytes that are passed on as they are. */
struct payload {
    const uint8_t *fields;
    size_t field_size;
    const void *bytes;
    size_t size;
};

extern struct spool {
    struct frame *oldest, *newest;
    struct frame *unsent; /* the first that this connection has not had all of */
    size_t bytes;
    uint64_t acknowledged, begun; /* the highest numbers; `begun` is over all connections */
} spool;

/* NULL with errno set, if it is too large or memory is short. */
struct frame *spool_add(enum frame_type type, struct payload payload, uint32_t events);

/* Only for a frame whose number is above `begun`: a number must never stand for two things. */
bool spool_rewrite(struct frame *frame, struct payload payload);

/* Adds to the end of its payload, under the same condition. False if memory is short. */
bool spool_extend(struct frame *frame, const void *bytes, size_t size, uint32_t events);

/* Lets go of the frames up to `number`. */
void spool_acknowledge(uint64_t number);
