/* Having a process load the agent, by one call of dlopen at a safe point. */
#pragma once

#include "filters.h"
#include "landmarks.h"

/* Looks at each thread once. On success that thread is the first of `hold`, back as it was, and the
 * others may be held too. With TRY_AGAIN, the detail says where the last thread was. */
enum cause loading_try(struct hold *hold, struct filters *filters,
                       const struct landmarks *landmarks);
