/* Finds the Python frames that belong to a perf sample.
 *
 * The kernel copies only the native stack, and when the frames are read the thread has moved on.
 * But the copy has, for each call of the interpreter's loop, the loop's variables: the address of
 * its frame, and a pointer to its instruction, which gives the function and the line exactly. So a
 * sample takes its callers from a chain that has been seen in the process, and that agrees with the
 * copy in those and in its anchors. Of several, it takes the one that was seen nearest in time.
 *
 * Which register or slot has the pointer is up to the compiler. Each gets a vote whenever it agrees
 * with a reading, and only those with many votes are believed. */
#pragma once

#include "interpreters.h"
#include "paths.h"
#include "weave.h"

struct evidence {
    const struct code_source *source;
    const struct call_paths *paths;
    struct interpreter_file *file;
    const struct snapshot *snapshot;
    const struct trail *trail;
    const uint32_t *loops; /* indexes of the trail, innermost first */
    size_t loop_count;
    struct call_path *latest; /* the thread's, or NULL */
    uint64_t read_at;         /* when that was read */
};

enum match {
    MATCH_SOLE,  /* one path fits */
    MATCH_WEAK,  /* several do, or none, so readings just after the samples would help */
    MATCH_LATER, /* none does, and the stack is untouched since the snapshot may wait */
};

/* Weaves them into the stack. What could not be checked makes it inferred. */
enum match match_sample(const struct evidence *evidence, struct stack *stack);
