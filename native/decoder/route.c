#include "route.h"

/* Fewer than the values of no width that an event may have, so a route need not count those. */
#define MAX_STEPS 250
/* So that the sum of all the steps' sizes fits in a hop. */
#define MAX_STEP_BITS (UINT32_MAX / MAX_STEPS)

struct planner {
    struct hop hops[2 * MAX_STEPS + 2], *last; /* the first only holds the lead */
    size_t steps;
    uint64_t aligned; /* the position is known to be a multiple of this */
};

static void act(struct planner *planner, struct hop hop) {
    *++planner->last = hop;
}

static void align(struct planner *planner, uint64_t alignment) {
    if (alignment <= planner->aligned)
        return;
    planner->aligned = alignment;
    act(planner, (struct hop){HOP_ALIGN, .bits = alignment});
}

/* The position moves by some multiple of `bits`. */
static void move(struct planner *planner, uint64_t bits) {
    bits |= planner->aligned;
    planner->aligned = bits & -bits;
}

static bool is_plain_sequence(const struct node *node) {
    if (node->kind < KIND_TEXT || node->kind > KIND_NUMBERS || !node->load)
        return false;
    const struct node *item = node->branches[0].node;
    return item->flags & FLAG_FIXED && item->min_bits <= MAX_STEP_BITS &&
           item->min_bits % item->alignment == 0;
}

static bool add(struct planner *planner, const struct node *node) {
    if (!node)
        return true;
    if (++planner->steps > MAX_STEPS || node->roles || node->alignment > MAX_STEP_BITS)
        return false;
    align(planner, node->alignment);
    if (node->kind == KIND_STRUCT) {
        for (size_t i = 0; i < node->step_count; i++)
            if (!add(planner, node->steps[i]))
                return false;
    } else if (node->kind == KIND_SKIP && node->min_bits <= MAX_STEP_BITS) {
        planner->last->skip += node->min_bits;
        move(planner, node->min_bits);
    } else if (node->kind == KIND_STRING && node->detail == 1) {
        act(planner, (struct hop){.action = HOP_STRING});
        move(planner, 8);
    } else if (node->kind <= KIND_BOOLEAN && !(node->flags & ~FLAG_BIG_ENDIAN)) {
        act(planner,
            (struct hop){HOP_LENGTH, node->flags, .bits = node->bits, .length = node->store});
        move(planner, planner->last->bits);
    } else if (is_plain_sequence(node)) {
        uint32_t bits = node->branches[0].node->min_bits;
        act(planner, (struct hop){HOP_ITEMS, .bits = bits, .length = node->load});
        move(planner, planner->last->bits);
    } else {
        return false;
    }
    return true;
}

bool route_plan(const struct stream_class *stream, struct event_class *event) {
    const struct shortcut *header = &stream->shortcut;
    if (!header->id_bits)
        return true;
    struct planner planner;
    planner.steps = 0, planner.aligned = header->alignment;
    move(&planner, header->time_at + header->time_bits);
    *(planner.last = planner.hops) = (struct hop){0};
    if (!add(&planner, stream->context) || !add(&planner, event->context) ||
        !add(&planner, event->payload))
        return true;
    act(&planner, (struct hop){.action = HOP_END});
    event->lead = planner.hops[0].skip;
    size_t size = (planner.last - planner.hops) * sizeof *planner.hops;
    if (!(event->route = PyMem_Malloc(size)))
        return PyErr_NoMemory();
    memcpy(event->route, planner.hops + 1, size);
    return true;
}
