/* Whether a scan can afford to look for holders. That takes about twice as long as its verdicts. */
#pragma once

#include "scan/marker.h"

enum holders_moment { HOLDERS_AT_EXIT, HOLDERS_AT_EXEC, HOLDERS_WHILE_LIVE };

/* If it can, `older` gets how many blocks from before a fork or an attach it may pass through. */
bool budget_allows(const struct marker *marker, enum holders_moment moment, size_t *older);
