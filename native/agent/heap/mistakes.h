/* Reporting heap errors. Two are the same mistake if they have the same kind, the same block's site
 * and the same innermost frames.
 *
 * Safe in a signal handler, after fork and under threads. Each needs much stack: see base/deep.h.
 */
#pragma once

#include "errors/report.h"

/* The stack is that of `from`, or of the caller if that is NULL. */
void mistakes_report(const struct error_facts *facts, const struct registers *from);

/* The innermost frame that is not the agent's, as in a site_record, or 0. */
uint64_t mistakes_culprit(void);
