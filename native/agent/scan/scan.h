/* The leak scan: which of this image's live blocks can still be reached.
 *
 * It stops the other threads, and for that time only has its own handler for SIGSEGV and SIGBUS.
 * When it cannot be sure, it gives no verdict and says why. Safe in a signal handler and under
 * threads; in a vfork child it does nothing. */
#pragma once

#include "world/world.h"

struct departure {
    const void *through; /* the libc function, such as exit, that the program called; or NULL */
    const char *path;    /* an exec's arguments, which its caller may no longer hold */
    char *const *argv;
    char *const *envp;
};

void scan_for_leaks(struct departure departure);

/* For a signal that is about to end the process. */
struct last_moment {
    struct stopped_thread own; /* as the signal found the calling thread */
    struct range frame;        /* where its other registers are, if they matter */
    /* If not NULL, it is called once before the scan: with the other threads stopped, or with why
     * they are not. */
    void (*witness)(const struct world *world, enum cause cause, void *context);
    void *context;
};

/* Call with signals blocked, on a large stack. */
void scan_at_signal(const struct last_moment *moment);

/* The image did not end after all. */
void scan_retract(void);

/* For a scan of a world that somebody else has stopped, the calling thread included. `words` are
 * more roots. The verdicts go to the log under `serial`, but not if one is `lost` and some roots
 * may have been missed. */
uint32_t scan_next_serial(void);
bool scan_would_cut_resize(void);
enum cause scan_world(uint32_t serial, const struct world *world, const uintptr_t *words,
                      size_t word_count, bool swapped, bool has_all_roots);
