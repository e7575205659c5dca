/* Checks the request as a whole, and turns it into the collector's options. This is capture/plan.py
 * again, and a test holds the two to the same results. */
#pragma once

#include "request.h"

/* All but the output folder, the report descriptor and the command. */
void plan_make(struct words *plan);

/* The value of --to, as the collector takes it. Without a host, it is the loopback. */
const char *plan_checked_address(const char *text);
