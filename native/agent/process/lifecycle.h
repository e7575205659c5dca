/* Starts and stops every part of the agent: after an exec, after a fork, and for an attach. */
#pragma once

#include "segment.h"

/* Unless the image's page is wiped by the kernel, this must be called in each new child. */
void lifecycle_after_fork(void);

/* The main thread has a new name, which may select the process. */
void lifecycle_renamed(void);

/* These three are for calls through the door. The first returns why the heap will not be recorded.
 */
enum cause lifecycle_choose(void);
enum cause lifecycle_attach(void);
void lifecycle_detach(void);
