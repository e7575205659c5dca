/* --resume: sends the relay what an earlier run could not. */
#pragma once

#include "request.h"

/* Does what the request says, and exits. */
_Noreturn void resume_run(void);

/* If the folder holds frames that were not sent, says how to send them, and returns true. */
bool resume_offer(const char *folder);
