/* The chains of Python calls that have been seen in a process, as a tree.
 *
 * A running thread pushes and pops frames while they are read, so a reading may join a caller to
 * what another's callee has left behind. A new path is therefore put on trial: the frames are read
 * again, and a true path turns up again far more often than such an accident. */
#pragma once

#include "codes.h"

/* A frame, with all its callers. */
struct call_path {
    struct call_path *caller, *next;     /* `next` has the same code */
    struct call_path *callees, *sibling; /* only those that run in another call of the loop */
    struct code_copy *code;
    uintptr_t address, anchor;
    int32_t call;        /* the caller's instruction, or PYTHON_NOT_BEGUN */
    int32_t instruction; /* its own, when it was last read */
    bool may_move;       /* its address says nothing of its callers */
    bool is_cut;         /* it has callers that were too many to read */
    uint8_t trials, passed;
    uint64_t held_since; /* every reading of its thread has had it from then until `seen_at` */
    uint64_t seen_at;    /* 0 until it has passed a trial */
};

struct call_paths {
    struct call_path **items;
    size_t count, capacity;
    struct id_map known;
};

/* Adds frames from the outermost in, as far as they make sense. Returns the last, or NULL, and sets
 * `depth` to their number. */
struct call_path *paths_add(struct call_paths *paths, const struct python *python,
                            const struct python_frame *frames, struct code_copy *const *codes,
                            size_t count, bool is_cut, size_t *depth);

bool path_is_trusted(const struct call_path *path);

/* `made` is how many trials this reading has had. */
bool path_needs_trial(const struct call_path *path, unsigned made);

/* Another reading had the outer `shared` of its frames too. */
void path_note_trial(struct call_path *path, size_t depth, size_t shared);

/* Marks the frames that are trusted or have just been `confirmed`, and returns the innermost.
 * `before` is the time of the thread's previous reading. */
struct call_path *path_note_sighting(struct call_path *path, size_t depth, size_t confirmed,
                                     uint64_t before, uint64_t now);

void paths_clear(struct call_paths *paths);
