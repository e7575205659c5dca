/* Turns a segment's notices into events. */
#pragma once

#include "base/support.h"
#include "segment.h"

struct notice_reader {
    uint32_t image;
    pid_t pid; /* as the image sees it */
    uint32_t seen;
    uint32_t seen_dropped;
    bool status_known; /* the image has said how it ends */
};

/* Returns whether there were any. */
bool notices_drain(struct notice_reader *reader, struct segment *segment);

/* For one that was in the log. */
void notices_read_record(struct notice_reader *reader, const struct notice_record *record,
                         size_t size);

const char *cause_name(uint32_t cause);

/* Called with each child that a notice tells of, if set. */
extern void (*notices_on_child)(pid_t pid);
