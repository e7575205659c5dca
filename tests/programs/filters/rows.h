/* The same tracepoints for LTTng-UST, which reads this file several times. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER rows
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "filters/rows.h"

#if !defined(ROWS_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define ROWS_H
#include <lttng/tracepoint.h>

/* clang-format off */
LTTNG_UST_TRACEPOINT_ENUM(rows, state, LTTNG_UST_TP_ENUM_VALUES(
    lttng_ust_field_enum_value("IDLE", IDLE)
    lttng_ust_field_enum_value("BUSY", BUSY)
    lttng_ust_field_enum_value("GONE", GONE)))

LTTNG_UST_TRACEPOINT_EVENT_CLASS(rows, row, LTTNG_UST_TP_ARGS(const struct row *, it), LTTNG_UST_TP_FIELDS(
    lttng_ust_field_integer(uint8_t, id, it - rows)
    lttng_ust_field_string(path, it->path)
    lttng_ust_field_sequence(int16_t, items, it->items, unsigned, it->count)
    lttng_ust_field_integer(int8_t, small, it->small)
    lttng_ust_field_integer(uint64_t, big, it->big)
    lttng_ust_field_integer(int32_t, status, it->status)
    lttng_ust_field_float(double, ratio, it->ratio)
    lttng_ust_field_float(float, single, it->single)
    lttng_ust_field_sequence_text(char, start, it->other, unsigned, 2)
    lttng_ust_field_string(other, it->other)
    lttng_ust_field_enum(rows, state, int, state, it->state)))
/* clang-format on */

#define X(name)                                                \
    LTTNG_UST_TRACEPOINT_EVENT_INSTANCE(rows, row, rows, name, \
                                        LTTNG_UST_TP_ARGS(const struct row *, it))
NAMES
#undef X
#endif

#include <lttng/tracepoint-event.h>
