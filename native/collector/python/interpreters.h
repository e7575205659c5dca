/* Finds the CPython interpreter among a process's files. Each file is examined once. */
#pragma once

#include "python.h"
#include "unwind/spaces.h"
#include "unwind/walk.h"

/* A native frame is known by its registers, and by this many words from its stack pointer up. */
#define FRAME_SLOTS 128
#define FRAME_WORDS (REGISTER_COUNT + FRAME_SLOTS)
/* Those of a call of the loop, then those of its callee: some builds run each instruction there. */
#define LOOP_WORDS (2 * FRAME_WORDS)

/* What holds for every process that runs the same file. */
struct interpreter_file {
    struct object *object;
    struct {
        uint64_t start, size;
    } loop[4]; /* its function, and the parts that the compiler has split off */
    uintptr_t loop_frame_bytes;

    /* Where the loop keeps its instruction pointer: see match.h. */
    uint16_t votes[LOOP_WORDS];
    int8_t lead[LOOP_WORDS]; /* positive if it points past the instruction that makes a call */
};

struct interpreter {
    struct interpreter_file *file; /* NULL if the process has none */
    uint64_t bias;
    struct object *program; /* which may have copies of the interpreter's variables */
    uint64_t program_bias;
};

struct interpreter interpreter_find(const struct space *space);

enum description { DESCRIBED, DESCRIPTION_UNKNOWN, DESCRIPTION_DENIED, DESCRIPTION_GONE };

/* With `is_running`, its code has been seen to run, and the recording is told of it. Before that,
 * the loader may not have relocated it, and DESCRIPTION_UNKNOWN means nothing. */
enum description interpreter_describe(const struct interpreter *interpreter, pid_t tid,
                                      bool is_running, struct python *python);

/* Whether a frame, which has a caller, is a call of the interpreter's loop. */
bool interpreter_is_loop(struct interpreter_file *file, const struct trail_frame *frame);
