/* A thread that is in a finisher is shown in the call that it is finishing. */
#pragma once

#include "walk.h"

/* The snapshot as it would have been there. */
struct snapshot finishing_left_out(const struct snapshot *snapshot);
