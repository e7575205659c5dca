/* The few moments at which the agent waits for the collector. Each wait is short, and has a limit.
 * All are safe in a signal handler, after fork and under threads. */
#pragma once

#include "compiler.h"

/* A program that gives up new privileges may be about to install a seccomp filter by an inline
 * system call, and any call by which the agent looked for one might be killed. So before the
 * agent's next call, the collector looks. */
void questions_expect_filter(void);

/* Whether this is pid 1 of the collector's namespace, whose end the collector cannot outlive. */
bool questions_is_init(void);

/* For pid 1, after its scan: the next program may have no agent to wait at its end. */
void questions_before_exec(void);

/* For pid 1, when nothing of the program's is left to run: lets the collector finish. With
 * `parks_threads`, no other thread runs again, so the caller must take no lock afterwards. */
void questions_before_end(bool parks_threads);
