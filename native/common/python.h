/* Reads CPython's frames, from inside the process or from another of the same word size.
 *
 * Nothing here allocates, locks or calls the interpreter, and all that is read goes through a
 * `python_memory`. So it is as safe as that is. */
#pragma once

#include "compiler.h"

/* Every CPython exports this, of whatever version. */
#define PYTHON_MARK "PyEval_EvalCode"

struct python_memory {
    bool (*read)(struct python_memory *memory, uintptr_t address, void *bytes, size_t size);
    bool has_sound_frames; /* they are the caller's own, and may be read where they lie */
};

/* Why an interpreter's frames cannot be read. The names are part of the recording's format. */
#define PYTHON_PROBLEMS(X)        \
    X(READABLE, "")               \
    X(VERSION, "unknown-version") \
    X(BUILD, "unknown-build")     \
    X(TOO_MANY_SITES, "too-many-sites")

enum python_problem {
#define X(name, text) PYTHON_##name,
    PYTHON_PROBLEMS(X)
#undef X
        PYTHON_PROBLEM_COUNT
};

/* Where each field is in its structure. One that a version lacks is 0. */
struct python_layout {
    uint32_t runtime_finalizing, runtime_interpreters;
    uint32_t runtime_gil; /* the lock itself, up to 3.11 */
    uint32_t interpreter_next, interpreter_threads;
    uint32_t interpreter_gil; /* a pointer to it, from 3.12 */
    uint16_t gil_holder, gil_locked;
    uint16_t thread_next, thread_interpreter;
    uint16_t thread_pthread; /* what pthread_self gives */
    uint16_t thread_frame, thread_cframe, thread_base;
    uint16_t cframe_frame, cframe_previous;
    uint16_t frame_previous, frame_code, frame_place, frame_owner, frame_copy;
    uint16_t frame_bytes; /* up to the end of the last of those */
    uint16_t code_file, code_name, code_lines, code_first_line, code_first_traceable;
    uint16_t code_bytecode, code_copies;
    uint16_t object_type, object_bytes;
    uint16_t text_ascii_bytes, text_compact_bytes, text_flags_shift;
};

struct python {
    uint32_t version; /* as PY_VERSION_HEX, or 0 if it does not say */
    uint8_t minor;
    bool is_free_threaded;
    uintptr_t runtime, code_type;
    struct python_layout layout;
};

/* The address of one of the interpreter's symbols in the process, or 0. */
typedef uintptr_t python_lookup(const char *name, void *context);

/* Needs only what is in the interpreter's file, so it may come before the interpreter starts. */
enum python_problem python_describe(struct python *python, struct python_memory *memory,
                                    python_lookup *lookup, void *context);

/* The word at `address`, or 0 if it cannot be read. */
uintptr_t python_word(struct python_memory *memory, uintptr_t address);

/* Visits the thread states of every interpreter until `visit` returns false. Unless the threads are
 * stopped, it may miss some, and visit one that has been freed. */
void python_each_thread(const struct python *python, struct python_memory *memory,
                        bool (*visit)(uintptr_t state, void *context), void *context);

/* The inner end of a thread's frames. */
struct python_top {
    uintptr_t state;
    uintptr_t frame;  /* 0 if it has none */
    uintptr_t cframe; /* up to 3.12, the record that the innermost call of the loop has */
    uintptr_t base;   /* from 3.15, a frame that is no call and ends the chain */
};

bool python_read_top(const struct python *python, struct python_memory *memory, uintptr_t state,
                     struct python_top *top);

struct python_frame {
    uintptr_t code;
    uintptr_t place; /* the address of an instruction; in 3.10, its index */
    /* An address in the native frame of the interpreter's loop that runs it. It goes just inside
     * that frame. One call of the loop may run many frames. */
    uintptr_t anchor;
    uint32_t copy; /* which of a free-threaded code's copies `place` is in */
    bool is_generator;
    uintptr_t address; /* of the frame itself */
};

enum python_end { PYTHON_WHOLE, PYTHON_CUT, PYTHON_TORN };

/* Innermost first. Returns how many. */
size_t python_read_frames(const struct python *python, struct python_memory *memory,
                          struct python_top top, struct python_frame *frames, size_t room,
                          enum python_end *end);

struct python_code {
    uintptr_t file, name, lines; /* objects; 3.10's name is not qualified */
    size_t units;                /* of bytecode; not known in 3.10 */
    int32_t first_line, first_traceable;
};

/* Fails unless there is a code object at `address`. */
bool python_read_code(const struct python *python, struct python_memory *memory, uintptr_t address,
                      struct python_code *code);

/* Where the instructions are that the frame runs, and how many. */
uintptr_t python_bytecode(const struct python *python, struct python_memory *memory,
                          const struct python_frame *frame, const struct python_code *code,
                          size_t *units);

/* The first is for a frame that has not begun to run, which Python itself does not show either. */
enum { PYTHON_NOT_BEGUN = -1, PYTHON_ASTRAY = -2 };

/* The index of the frame's instruction in its code, or one of those two. */
long python_instruction(const struct python *python, struct python_memory *memory,
                        const struct python_frame *frame, const struct python_code *code);

/* How far a table of lines has been read, so that a long module is gone through only once. Zero it
 * whenever that table may have been freed. */
struct python_lines {
    uintptr_t table;
    size_t offset;
    long instruction;
    uint32_t line; /* from the code's first, since alike functions share one table */
};

/* 0 if the instruction has no line, and -1 if the table cannot be read. */
int32_t python_line(const struct python *python, struct python_memory *memory,
                    const struct python_code *code, long instruction, struct python_lines *lines);

#define PYTHON_FILE_BYTES 1024
#define PYTHON_NAME_BYTES 512

/* Where a string object's characters are, or 0, and their size in bytes. */
uintptr_t python_text_data(const struct python *python, struct python_memory *memory,
                           uintptr_t address, size_t *size);

/* A string object as UTF-8, cut to fit. Bytes that a file's name had escaped are themselves again.
 */
bool python_read_text(const struct python *python, struct python_memory *memory, uintptr_t address,
                      char *text, size_t room);
