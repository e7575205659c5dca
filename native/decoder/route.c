#include "route.h"

/* Fewer than the values of no width that an event may have, so a route need not count those. */
#define MAX_STEPS 250
/* So that the sum of all the steps' sizes fits in a hop. */
#define MAX_STEP_BITS (UINT32_MAX / MAX_STEPS)

/* Routes are in a table by id, which must stay in proportion to the metadata. */
#define SPARE_ROUTES 16

struct planner {
    struct hop hops[2 * MAX_STEPS + 1], *last; /* the first only holds the lead */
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
        act(planner, (struct hop){HOP_LENGTH, .big_endian = node->flags, .bits = node->bits,
                                  .length = node->store});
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

static bool plan_route(const struct stream_class *stream, const struct event_class *event,
                       struct route *route) {
    const struct shortcut *header = &stream->shortcut;
    struct planner planner;
    planner.steps = 0, planner.aligned = header->alignment;
    move(&planner, header->time_at + header->time_bits);
    *(planner.last = planner.hops) = (struct hop){0};
    if (!add(&planner, stream->context) || !add(&planner, event->context) ||
        !add(&planner, event->payload) || (header->is_one_word && planner.aligned < 8))
        return true;
    planner.last->is_last = true;
    size_t size = (planner.last - planner.hops) * sizeof *planner.hops;
    *route = (struct route){planner.hops[0].skip, NULL, event, event->number};
    if (!size)
        return true;
    if (!(route->hops = PyMem_Malloc(size)))
        return PyErr_NoMemory();
    memcpy(route->hops, planner.hops + 1, size);
    return true;
}

bool routes_plan(struct stream_class *stream) {
    size_t count = 0, most = 2 * stream->event_count + SPARE_ROUTES;
    for (size_t i = 0; stream->shortcut.id_bits && i < stream->event_count; i++) {
        uint64_t id = stream->events[i].id;
        if (count <= id && id < most && id <= stream->shortcut.highest)
            count = id + 1;
    }
    if (!(stream->routes = PyMem_Malloc(count * sizeof *stream->routes)))
        return PyErr_NoMemory();
    for (; stream->route_count < count; stream->route_count++)
        stream->routes[stream->route_count] = (struct route){.lead = UINT64_MAX};
    for (size_t i = 0; i < stream->event_count; i++) {
        const struct event_class *event = &stream->events[i];
        if (event->id < count && !stream->routes[event->id].class &&
            !plan_route(stream, event, &stream->routes[event->id]))
            return false;
    }
    return true;
}

void routes_free(struct stream_class *stream) {
    for (size_t i = 0; i < stream->route_count; i++)
        PyMem_Free(stream->routes[i].hops);
    PyMem_Free(stream->routes);
}
