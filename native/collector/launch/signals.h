/* Passing signals on to the command, exactly once.
 *
 * A signal sent to the process group reaches the command by itself; one sent to forktail alone must
 * be forwarded; and nothing in a signal says which it was. So an idle process stays in the group as
 * a witness, and what it also received is not forwarded. */
#pragma once

#include "base/support.h"

/* Call while still in the command's process group, with every signal blocked. `command` is 0 if
 * there is none. `argv` is ours. */
void signals_init(pid_t command, char **argv);
void signals_deinit(void);

/* Forwards what is due. Returns when to call again. */
uint64_t signals_forward(void);

/* The command has stopped or is running again: have the stand-in do the same, for the shell. */
void signals_mirror(bool stopped);

/* The command has been reaped, and its pid may be somebody else's. */
void signals_forget_command(void);

/* When the user last asked for an end: by SIGTERM or SIGHUP, and by any of the four that mean it.
 */
extern uint64_t signals_terminated_at, signals_interrupted_at;
