/* The frames that the relay has not acknowledged yet, and how far this connection has got with
 * them. The oldest may be on the disk, in unsent.h's file; the rest are in memory. It takes memory
 * only for what it holds; overflow.h keeps that within its size. */
#pragma once

#include "frames.h"

struct frame {
    struct frame *next;
    uint64_t number;
    enum frame_type type;
    uint32_t events; /* how many are in it */
    uint64_t added_at;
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
    struct frame *oldest, *newest; /* of those in memory */
    struct frame *unsent;          /* the first of them that this connection has not had all of */
    size_t bytes;                  /* of memory */
    uint64_t last, acknowledged;   /* the highest numbers */
    uint64_t begun;                /* the highest that has gone to any connection, or to the disk */
    bool is_closed;                /* no frame may follow */
} spool;

/* NULL with errno set, if it is too large or memory is short. */
struct frame *spool_add(enum frame_type type, struct payload payload, uint32_t events);

/* Only for a frame whose number is above `begun`: a number must never stand for two things. */
bool spool_rewrite(struct frame *frame, struct payload payload);

/* Adds to the end of its payload, under the same condition. False if memory is short. */
bool spool_extend(struct frame *frame, const void *bytes, size_t size, uint32_t events);

/* Lets go of the frames up to `number`. */
void spool_acknowledge(uint64_t number);

bool spool_is_empty(void);

/* How many bytes are not acknowledged. */
uint64_t spool_backlog(void);

/* For a new connection: goes back to the first frame that is not acknowledged. */
void spool_rewind(void);
bool spool_has_output(void);
/* Writes what comes next, and returns as write does. */
ssize_t spool_write(int fd);

/* Moves the frames from memory to the disk. False with errno set, if some had to stay. */
bool spool_save(bool shares_disk);
/* The same while the program runs, as far as unsent_allowance goes. */
void spool_spill(void);

/* The file that unsent_open has opened is all that there is to send. */
void spool_adopt_file(void);
