#include "gil.h"

#include <pthread.h>

#include "reading.h"

#define MOST_INTERPRETERS 256
/* After `locked` come a count, and two pairs of a condition and a mutex. */
#define TAIL_BYTES (2 * sizeof(long) + 2 * (sizeof(pthread_cond_t) + sizeof(pthread_mutex_t)))

static struct reading reading;
static uintptr_t gils[MOST_INTERPRETERS];

static size_t list_gils(const struct python *python, pid_t tid) {
    const struct python_layout *layout = &python->layout;
    struct python_memory *memory = &reading.memory;
    reading_begin(&reading, tid, NULL);
    if (layout->runtime_gil) {
        *gils = python->runtime + layout->runtime_gil;
        return 1;
    }
    size_t count = 0;
    uintptr_t interpreter = python_word(memory, python->runtime + layout->runtime_interpreters);
    for (size_t steps = 0; interpreter && steps++ < MOST_INTERPRETERS;
         interpreter = python_word(memory, interpreter + layout->interpreter_next)) {
        size_t same = 0;
        gils[count] = python_word(memory, interpreter + layout->interpreter_gil);
        while (gils[same] != gils[count])
            same++;
        count += gils[count] && same == count;
    }
    return count;
}

bool gil_has_futex(const struct python *python, pid_t tid, uintptr_t futex) {
    for (size_t i = list_gils(python, tid); i--;)
        if (futex - gils[i] < python->layout.gil_locked + TAIL_BYTES)
            return true;
    return false;
}

size_t gil_holders(const struct python *python, pid_t tid, uintptr_t *states, size_t room) {
    struct python_memory *memory = &reading.memory;
    size_t count = 0;
    for (size_t i = list_gils(python, tid); i-- && count < room;) {
        int locked;
        if (memory->read(memory, gils[i] + python->layout.gil_locked, &locked, sizeof locked) &&
            locked > 0)
            states[count++] = python_word(memory, gils[i] + python->layout.gil_holder);
    }
    return count;
}
