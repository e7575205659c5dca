#include "leftovers.h"

#include "image/channel.h"
#include "image/image.h"
#include "scan/descriptors.h"

struct leftovers {
    struct graph *graph;
    uint32_t stack, inherited, mapping;
    uint32_t in_hand;
};

static bool follow_piece(struct range piece, void *context) {
    struct leftovers *leftovers = context;
    struct graph *graph = leftovers->graph;
    if (!graph_owns(graph, piece.begin)) {
        bool is_stack = piece.end && stacks_hold(graph->stacks, piece.end - 1);
        graph->source = is_stack ? leftovers->stack : leftovers->in_hand;
        graph_follow_range(graph, piece, true);
    }
    return graph->unfound && graph_goes_on(graph);
}

static bool follow_root(const struct root *root, void *context) {
    struct leftovers *leftovers = context;
    bool is_older = channel_blind || (image->by_fork && !root->is_shared);
    leftovers->in_hand = is_older ? leftovers->inherited : leftovers->mapping;
    return marker_read_root(leftovers->graph->marker, root, follow_piece, leftovers);
}

static void follow_copy(struct range copy, void *graph) {
    graph_follow_range(graph, copy, false);
}

/* libc keeps the values of pthread_setspecific, and the thread's argument, in its descriptor. */
static void add_descriptors(struct graph *graph) {
    graph_add_last_root(graph, HOLDER_TLS);
    for (size_t i = 0; i < graph->stacks->living_count; i++)
        graph_follow_range(graph, descriptor_range(graph->stacks->living[i].pointer), false);
    graph_end_round(graph);
}

enum cause leftovers_add(struct graph *graph, const struct roots *roots) {
    graph->older_allowance = 0; /* all of it is a root now */
    add_descriptors(graph);
    if (!graph->unfound)
        return CAUSE_NONE;
    graph_add_last_root(graph, HOLDER_KERNEL);
    roots_each_copy(roots, follow_copy, graph);
    graph_end_round(graph);
    struct leftovers leftovers = {graph, graph_add_last_root(graph, HOLDER_STACK), 0, 0, 0};
    leftovers.inherited = graph_add_last_root(graph, HOLDER_INHERITED);
    leftovers.mapping = graph_add_last_root(graph, HOLDER_MAPPING);
    enum cause cause = graph->unfound ? roots_each(roots, false, follow_root, &leftovers) : 0;
    graph_end_round(graph);
    return cause;
}
