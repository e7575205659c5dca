/* LTTng reads this file several times, with other meanings for its macros. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER bench
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "events.h"

#if !defined(BENCH_EVENTS_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define BENCH_EVENTS_H
#include <lttng/tracepoint.h>

/* clang-format off */
LTTNG_UST_TRACEPOINT_EVENT(bench, request, LTTNG_UST_TP_ARGS(long, id, const char *, path),
    LTTNG_UST_TP_FIELDS(
        lttng_ust_field_integer(long, id, id)
        lttng_ust_field_string(path, path)))

LTTNG_UST_TRACEPOINT_EVENT(bench, reply, LTTNG_UST_TP_ARGS(long, id, int, status),
    LTTNG_UST_TP_FIELDS(
        lttng_ust_field_integer(long, id, id)
        lttng_ust_field_integer(int, status, status)))

LTTNG_UST_TRACEPOINT_EVENT(bench, batch, LTTNG_UST_TP_ARGS(const int *, sizes, unsigned, count),
    LTTNG_UST_TP_FIELDS(
        lttng_ust_field_sequence(int, sizes, sizes, unsigned, count)))
/* clang-format on */
#endif

#include <lttng/tracepoint-event.h>
