/* The regular work on the processes and threads that are tracked, to sample them or to attach. */
#pragma once

#include "base/support.h"

/* Returns when to call again. */
uint64_t tracking_poll(uint64_t now);
