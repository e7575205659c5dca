/* The shortest way over an event whose fields are all numbers, strings and sequences of numbers.
 *
 * A route starts after a header of the usual form. It joins the steps of all the event's scopes,
 * and leaves out each alignment that is implied. It makes no call, so that the scan's state can
 * stay in registers. It may fail near the window's end, and gives no reason: the scan then walks
 * the event's nodes. */
#pragma once

#include "plan.h"

#include "cursor.h"

enum action { HOP_STRING, HOP_LENGTH, HOP_ITEMS, HOP_ALIGN };

/* Acts, and then skips. */
struct hop {
    uint8_t action;
    bool big_endian, is_last;
    uint32_t skip;
    uint32_t bits;   /* of the length, an item or the alignment */
    uint32_t length; /* its register */
};

struct route {
    uint64_t lead;    /* the bits before the first hop. For an id with no route, too many to skip */
    struct hop *hops; /* NULL if there are none */
    const struct event_class *class;
    size_t number; /* the class's */
};

/* False, with an exception, if memory ran out. routes_free is needed even then. */
bool routes_plan(struct stream_class *stream);
void routes_free(struct stream_class *stream);

static inline __attribute__((always_inline)) bool
route_follow(const struct route *route, struct cursor *cursor, uint64_t *registers) {
    if (!cursor_skip(cursor, route->lead))
        return false;
    for (const struct hop *hop = route->hops; hop; hop = hop->is_last ? NULL : hop + 1) {
        if (!RARELY(hop->action != HOP_STRING)) {
            if (!cursor_skip_string(cursor))
                return false;
        } else if (hop->action == HOP_LENGTH) {
            if (RARELY(!cursor_has_word(cursor, hop->bits)) ||
                !cursor_bits(cursor, hop->bits, hop->big_endian, &registers[hop->length]))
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
