/* Whether a scan can afford to look for holders. That takes longer than its verdicts do. */
#pragma once

#include "scan/roots.h"

enum holders_moment { HOLDERS_AT_EXIT, HOLDERS_AT_EXEC, HOLDERS_WHILE_LIVE };

#define BYTES_FOR_A_BLOCK 1024

/* If it can, `older` gets how many blocks from before a fork or an attach it may pass through. A
 * large one counts once more for each BYTES_FOR_A_BLOCK. */
bool budget_allows(const struct roots *roots, enum holders_moment moment, size_t *older);
