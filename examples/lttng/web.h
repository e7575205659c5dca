/* An ordinary LTTng-UST provider. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER web
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "web.h"

#if !defined(WEB_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define WEB_H

#include <lttng/tracepoint.h>

/* clang-format off */
LTTNG_UST_TRACEPOINT_EVENT(web, request, LTTNG_UST_TP_ARGS(const char *, path, int, status),
    LTTNG_UST_TP_FIELDS(
        lttng_ust_field_string(path, path)
        lttng_ust_field_integer(int, status, status)))
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
