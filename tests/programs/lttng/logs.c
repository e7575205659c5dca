/* Apart from shop.c, since a file that defines tracepoints cannot include these. */
#include <lttng/tracef.h>
#include <lttng/tracelog.h>

void logs(void) {
    lttng_ust_tracef("%d apples", 3);
    lttng_ust_tracelog(LTTNG_UST_TRACEPOINT_LOGLEVEL_WARNING, "%s", "low");
    lttng_ust_tracelog(LTTNG_UST_TRACEPOINT_LOGLEVEL_DEBUG_UNIT, "%s", "detail");
}
