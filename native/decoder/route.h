/* The shortest way over an event whose fields are all numbers, strings and sequences of numbers.
 *
 * A route starts after a header of the usual form. It joins the steps of all the event's scopes,
 * and leaves out each alignment that is implied. It gives no reason when it fails: the scan then
 * walks the event's nodes. */
#pragma once

#include "plan.h"

#include "cursor.h"

enum action { HOP_END, HOP_STRING, HOP_LENGTH, HOP_ITEMS, HOP_ALIGN };

/* Acts, and then skips. */
struct hop {
    uint8_t action;
    bool big_endian;
    uint32_t skip;
    uint32_t bits;   /* of the length, an item or the alignment */
    uint32_t length; /* its register */
};

/* Leaves `route` NULL if the event has none. False, with an exception, if memory ran out. */
bool route_plan(const struct stream_class *stream, struct event_class *event);

static inline __attribute__((always_inline)) bool
route_follow(const struct event_class *event, struct cursor *cursor, uint64_t *registers) {
    if (!cursor_skip(cursor, event->lead))
        return false;
    size_t length;
    for (const struct hop *hop = event->route; hop->action != HOP_END; hop++) {
        if (hop->action == HOP_STRING) {
            if (!cursor_string(cursor, 1, &length))
                return false;
        } else if (hop->action == HOP_LENGTH) {
            if (!cursor_bits(cursor, hop->bits, hop->big_endian, &registers[hop->length]))
                return false;
        } else if (hop->action == HOP_ITEMS) {
            uint64_t count = registers[hop->length];
            if (count > UINT32_MAX || !cursor_skip(cursor, count * hop->bits))
                return false;
        } else if (!cursor_align(cursor, hop->bits)) {
            return false;
        }
        if (!cursor_skip(cursor, hop->skip))
            return false;
    }
    return true;
}
