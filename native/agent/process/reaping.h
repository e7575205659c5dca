/* Learning how children ended, and that there were children whom no hook saw.
 *
 * The kernel adds a child's page faults to its parent's account when it is reaped, however that is
 * done. Each rise of that account is told once: with the child's pid if a hook reaped it, and
 * otherwise without. A hook that comes second to a rise still gives its pid, and says so. The
 * reader looks for a known process behind each.
 *
 * All are safe in a signal handler, after fork, in a vfork child and under threads. */
#pragma once

#include "compiler.h"

/* The account survives an exec, and an attach finds one. Call at the start of either. */
void reaping_begin(void);

/* Tells of any rise so far. Around a call that reaps inside libc, it sets that child apart. */
void reaping_check(void);

/* Around work that may start and reap a child that runs nothing of the program's. */
void reaping_pause(void);
void reaping_resume(bool may_have_reaped);

/* After a spawn that failed. libc's child has exited with 127, and any wait may have taken it. */
void reaping_note_failed_spawn(bool is_paused);

/* No hook learns a vfork child's pid, so one that is killed early is never told of. */
void reaping_before_vfork(void);

/* Around wordexp, whose one rise may stand for several shells. */
void reaping_before_wordexp(void);
void reaping_after_wordexp(void);

/* At an exit: tells whether any child is left. Returns whether it told. */
bool reaping_tell_of_orphans(void);

/* Stands in for libc's `syscall` for wait4 and waitid. */
long reaping_by_syscall(long number, ...);
