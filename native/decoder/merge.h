/* Puts the events of many streams in time order.
 *
 * A source is an iterator of runs. Anything else that it yields is a loss, which comes out directly
 * after the source's event before it. Events at the same time come in the order of the sources. */
#pragma once

#include "scan.h"

/* Nanoseconds from the clock's origin. A slow 64-bit clock overflows 64 bits of them. */
typedef __int128 nanoseconds;

struct source {
    PyObject *iterator, *capsule;
    struct run *run;
    const struct entry *entry;
    const struct entry *end; /* of the run's entries, if its clock counts nanoseconds */
    nanoseconds time;        /* less than any real time where there is no clock */
};

struct merge {
    struct source *sources;
    struct source **heap;
    size_t count, started, heap_size;
    bool top_was_taken;
    PyObject *loss; /* the last one met */
};

enum merged { MERGED_ERROR = -1, MERGED_END, MERGED_EVENT, MERGED_LOSS };

/* `iterators` is a tuple. The merge needs merge_deinit even if this fails. */
bool merge_init(struct merge *merge, PyObject *iterators);
void merge_deinit(struct merge *merge);

/* For merge_next: its general case, and what puts the top source back in its place. */
enum merged merge_step(struct merge *merge, const struct source **next);
void merge_reorder(struct merge *merge);

/* For an event, `*next` is its source, which is valid until the next call. */
static inline enum merged merge_next(struct merge *merge, const struct source **next) {
    struct source *top = merge->top_was_taken ? merge->heap[0] : NULL;
    if (!top || !top->end || top->entry + 1 == top->end)
        return merge_step(merge, next);
    top->time += (nanoseconds)top->entry[1].clock - top->entry[0].clock;
    top->entry++;
    if (merge->heap_size > 1)
        merge_reorder(merge);
    *next = merge->heap[0];
    return MERGED_EVENT;
}
