/* Reporting heap errors. Two are the same mistake if they have the same kind, the same block's site
 * and the same innermost frames.
 *
 * Safe in a signal handler, after fork and under threads. Each needs much stack: see base/deep.h.
 */
#pragma once

#include "errors/report.h"
#include "unwind/rules.h"

/* The stack is that of `from`, or of the caller if that is NULL. */
void mistakes_report(const struct error_facts *facts, const struct registers *from);

/* Describes the innermost frame that is not the agent's. It is all zeros if there is none. */
struct rule mistakes_culprit(void);
