/* The program images that have handed over a segment and not yet ended. */
#pragma once

#include "base/support.h"
#include "segment.h"

struct arrival {
    int connection;
    pid_t pid;
    struct hello hello;
    int segment_fd;
    int exe_fd; /* is taken over, and may be -1 */
};

void images_add(const struct arrival *arrival);

/* Drains every segment, and takes the samples that are due. Returns whether there was any news of
 * the tree. */
bool images_poll(void);
/* The same, but among very many images, the idle ones wait their turn. */
bool images_poll_due(void);

void images_write_totals(void);

/* Writes each image's memory and levels as they are now, for a reader that is waiting. */
void images_refresh(void);
void images_note_rules_changed(void);

/* Asks for a leak scan of each image. images_poll does the work. */
void images_scan(void);

/* Lets go of those that have exited, without waiting for the loop to say so. */
void images_reap(void);

/* Each chunk has the counts of its own time, and all that is live. */
void images_end_chunk(uint64_t at);
void images_begin_chunk(void);

/* Writes each image's last totals and lets go of it. */
void images_finish_all(void);

bool images_alive(void);
