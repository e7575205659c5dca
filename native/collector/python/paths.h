/* The chains of Python calls that have been seen in a process, as a tree. */
#pragma once

#include "codes.h"

/* A frame, with all its callers. */
struct call_path {
    struct call_path *caller, *next; /* `next` has the same code */
    struct code_copy *code;
    uintptr_t address, anchor;
    int32_t call;        /* the caller's instruction, or PYTHON_NOT_BEGUN */
    int32_t instruction; /* its own, when it was last seen */
    bool may_move;       /* its address says nothing of its callers */
    bool is_cut;         /* it has callers that were too many to read */
    uint64_t seen_at;
};

struct call_paths {
    struct call_path **items;
    size_t count, capacity;
    struct id_map known;
};

/* Adds frames from the outermost in, as far as they make sense, and returns the last, or NULL. */
struct call_path *paths_add(struct call_paths *paths, const struct python *python,
                            const struct python_frame *frames, struct code_copy *const *codes,
                            size_t count, bool is_cut, uint64_t now);

void paths_clear(struct call_paths *paths);
