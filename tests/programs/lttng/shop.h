/* A provider with every type of field. */
#ifndef SHOP_H
typedef int (*shop_action)(void);
#endif

#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER shop
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "lttng/shop.h"

#if !defined(SHOP_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define SHOP_H

#include <lttng/tracepoint.h>
#include <stdint.h>

/* clang-format off */
LTTNG_UST_TRACEPOINT_EVENT(shop, numbers, LTTNG_UST_TP_ARGS(int64_t, n, double, real),
    LTTNG_UST_TP_FIELDS(
        lttng_ust_field_integer(int8_t, i8, n)
        lttng_ust_field_integer(int16_t, i16, n)
        lttng_ust_field_integer(int32_t, i32, n)
        lttng_ust_field_integer(int64_t, i64, n)
        lttng_ust_field_integer(uint8_t, u8, n)
        lttng_ust_field_integer(uint16_t, u16, n)
        lttng_ust_field_integer(uint32_t, u32, n)
        lttng_ust_field_integer(uint64_t, u64, n)
        lttng_ust_field_integer_hex(int16_t, signed_hex, n)
        lttng_ust_field_integer_hex(uint64_t, hex, n)
        lttng_ust_field_integer_network(int16_t, big16, n)
        lttng_ust_field_integer_network(uint32_t, big32, n)
        lttng_ust_field_integer_network_hex(uint64_t, big64, n)
        lttng_ust_field_integer_nowrite(int, unwritten, n + 1)
        lttng_ust_field_float(float, single, real)
        lttng_ust_field_float(double, twice, real)
        lttng_ust_field_integer(int, struct, 7)))

LTTNG_UST_TRACEPOINT_EVENT(shop, runs,
    LTTNG_UST_TP_ARGS(const char *, text, const int16_t *, items, size_t, count),
    LTTNG_UST_TP_FIELDS(
        lttng_ust_field_string(string, text)
        lttng_ust_field_string_nowrite(secret, "unwritten")
        lttng_ust_field_array(int16_t, array, items, 3)
        lttng_ust_field_array_hex(uint8_t, array_hex, items, 4)
        lttng_ust_field_array_network(int16_t, array_big, items, 2)
        lttng_ust_field_array_text(char, full_text, "abcdefgh", 4)
        lttng_ust_field_array_text(char, short_text, "ab\0\0\0\0", 6)
        lttng_ust_field_array_nowrite(int16_t, unwritten_array, items, 2)
        lttng_ust_field_sequence(int16_t, sequence, items, size_t, count)
        lttng_ust_field_sequence_network_hex(uint32_t, sequence_big, items, uint8_t, count / 2)
        lttng_ust_field_sequence_text(char, sequence_text, "xy\0z", unsigned, count)
        lttng_ust_field_sequence_text_nowrite(char, unwritten_text, "xyzw", unsigned, count)
        lttng_ust_field_integer(int, last, count)))

LTTNG_UST_TRACEPOINT_ENUM(shop, state, LTTNG_UST_TP_ENUM_VALUES(
    lttng_ust_field_enum_auto("IDLE")
    lttng_ust_field_enum_range("a few; or \"some\", é", 2, 9)
    lttng_ust_field_enum_auto("TEN")
    lttng_ust_field_enum_value("BROKEN", -1)))
LTTNG_UST_TRACEPOINT_ENUM(shop, size, LTTNG_UST_TP_ENUM_VALUES(
    lttng_ust_field_enum_range("SMALL", 0, 100)
    lttng_ust_field_enum_value("ALL", UINT64_MAX)))
LTTNG_UST_TRACEPOINT_EVENT(shop, choices, LTTNG_UST_TP_ARGS(int, n),
    LTTNG_UST_TP_FIELDS(
        lttng_ust_field_enum_nowrite(shop, state, int, unwritten, n)
        lttng_ust_field_enum(shop, state, int8_t, state, n)
        lttng_ust_field_enum(shop, size, uint64_t, size, n)))
LTTNG_UST_TRACEPOINT_LOGLEVEL(shop, choices, LTTNG_UST_TRACEPOINT_LOGLEVEL_NOTICE)

LTTNG_UST_TRACEPOINT_EVENT(shop, empty, LTTNG_UST_TP_ARGS(), LTTNG_UST_TP_FIELDS())

LTTNG_UST_TRACEPOINT_EVENT_CLASS(shop, marks, LTTNG_UST_TP_ARGS(int, i),
    LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(int, i, i)))
LTTNG_UST_TRACEPOINT_EVENT_INSTANCE(shop, marks, shop, tick, LTTNG_UST_TP_ARGS(int, i))

LTTNG_UST_TRACEPOINT_EVENT(shop, who, LTTNG_UST_TP_ARGS(int, pid, int, tid),
    LTTNG_UST_TP_FIELDS(
        lttng_ust_field_integer(int, pid, pid)
        lttng_ust_field_integer(int, tid, tid)))

LTTNG_UST_TRACEPOINT_EVENT(shop, bytes, LTTNG_UST_TP_ARGS(const char *, bytes, size_t, count),
    LTTNG_UST_TP_FIELDS(
        lttng_ust_field_sequence(uint8_t, bytes, bytes, size_t, count)
        lttng_ust_field_sequence_text(char, text, bytes, size_t, count)))

LTTNG_UST_TRACEPOINT_EVENT(shop, pair, LTTNG_UST_TP_ARGS(const int *, items),
    LTTNG_UST_TP_FIELDS(lttng_ust_field_array(int, items, items, 2)))

/* Its probe calls back, so that a test can act while a thread is inside. */
LTTNG_UST_TRACEPOINT_EVENT(shop, during, LTTNG_UST_TP_ARGS(shop_action, action),
    LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(int, result, action())))

#if defined(WITH_BLOBS)
LTTNG_UST_TRACEPOINT_EVENT(shop, blobs, LTTNG_UST_TP_ARGS(const char *, bytes),
    LTTNG_UST_TP_FIELDS(
        lttng_ust_field_fixed_length_blob(fixed, bytes, 2, "application/octet-stream")
        lttng_ust_field_variable_length_blob(variable, bytes, unsigned, 3, "text/plain")))
#endif
#if defined(WITH_ODD_FIELD)
LTTNG_UST_TRACEPOINT_EVENT(shop, odd, LTTNG_UST_TP_ARGS(),
    LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(__int128, wide, 1)))
#endif
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
