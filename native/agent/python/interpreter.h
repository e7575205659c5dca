/* The CPython that the process has loaded, if any, and the calling thread's place in it.
 *
 * Lock-free: safe in a signal handler, after fork and under threads. */
#pragma once

#include "python.h"
#include "unwind/modules.h"

struct interpreter {
    struct python python;
    enum python_problem problem;
    const struct module *module;
    uint32_t load;             /* modules_interpreter_loads, when it was described */
    bool may_allocate_storage; /* own_state is in thread-local storage that the loader allocates */
    uintptr_t (*own_state)(void);
    uintptr_t (*running_state)(void); /* only for a caller that holds the GIL */
};

/* Moves whenever a code object is freed that interpreter_watch_code has been told of. */
extern HIDDEN uint32_t interpreter_code_generation;

/* Is set as it ends, even if no allocation is recorded meanwhile. Whoever acts on it clears it. */
extern HIDDEN bool interpreter_has_ended;

/* NULL if none is loaded. The first call in an image tells the collector of it. */
const struct interpreter *interpreter_get(void);

/* For an attach, after which it may be long before the interpreter is on a stack. Call with the
 * other threads stopped. */
const struct interpreter *interpreter_seek(void);

/* Call with the other threads stopped. */
void interpreter_leave(void);

uintptr_t interpreter_symbol(const struct interpreter *interpreter, const char *name);

/* Tells the collector why frames are missing from now on. */
void interpreter_tell(const struct interpreter *interpreter, enum python_problem problem);

/* Call before relying on what a code object's address stands for. */
void interpreter_watch_code(uintptr_t code);

/* Whether a frame, as in a site_record, is in its file. */
ALWAYS_INLINE bool interpreter_has(const struct interpreter *interpreter, uint64_t frame) {
    return frame >> FRAME_MODULE_SHIFT == interpreter->module->id;
}

/* The state of the thread that is ending it or has ended it, or 0. That thread frees the states of
 * the others, although they may be running native code. */
ALWAYS_INLINE uintptr_t interpreter_finalizer(const struct interpreter *interpreter) {
    const struct python *python = &interpreter->python;
    return LOAD(*(uintptr_t *)(python->runtime + python->layout.runtime_finalizing));
}
