/* Having a process load the agent, by one call of dlopen at a safe point. */
#pragma once

#include "filters.h"
#include "landmarks.h"

/* Looks for a safe thread among the held. On success that is the first of `hold`, back as it was,
 * and the others may be running. With TRY_AGAIN, the detail says where the last thread was. */
enum cause loading_try(struct hold *hold, struct filters *filters,
                       const struct landmarks *landmarks);
