/* The blocks that roots lead to, and which roots those are.
 *
 * Roots are numbered in the order of their addresses, so that a variable is a run of numbers. Each
 * block gets the lowest and the highest that lead to it. A variable then dominates the block
 * exactly if both are its own, which the reader can tell once it has the symbols. So no tree of
 * dominators is needed, and the cost is that of three walks, two of them over arrays.
 *
 * Roots come in rounds. What an earlier round holds is not shared with a later one.
 *
 * Call inside memory_guarded, while the blocks have their final marks. */
#pragma once

#include "holdings.h"
#include "older.h"
#include "scan/marker.h"

#define OF_ROOT (1u << 31)

struct graph_root {
    enum holder_kind kind;
    int tid;
    uint32_t edges;
    uint32_t number;               /* in the log, plus 1 */
    const struct link_map *object; /* whose TLS it is in */
    uint64_t first, last;          /* as in holder_root, but a variable's are still addresses */
};

/* Nodes are in the order of their distance from the nearest root of their round. */
struct node {
    union {
        uintptr_t start; /* until it has been read */
        struct {
            uint32_t low, high;
        };
    };
    uint32_t size;
    uint32_t site;   /* 0 for older memory, which only passes pointers on */
    uint32_t edges;  /* the first of a list that ends with 0 */
    uint32_t parent; /* a node, or OF_ROOT and a root */
};

struct graph {
    struct marker *marker;
    const struct stacks *stacks;
    struct array roots, nodes, edges, pending, places;
    struct shadow numbers; /* of the nodes, by where their blocks' tags are */
    struct older older;
    size_t round_root, round_node; /* the first of this round */
    size_t unfound;                /* blocks that are not lost, and have no node */
    size_t older_allowance;        /* how many more nodes of older memory may be added */
    uint32_t source;               /* the parent of what is found now */
    bool is_weak;                  /* a pointer there counts only for a `possible` block */
    bool has_joins;                /* some node of this round has two edges to it */
    bool is_in_tls;                /* which may be a block, and is a root all the same */
    bool is_last_round;
    bool is_large; /* so that it pays to fetch ahead */
};

bool graph_init(struct graph *graph, struct marker *marker, const struct stacks *stacks);
void graph_deinit(struct graph *graph);

/* Whether the page of `address` is the graph's own. */
bool graph_owns(const struct graph *graph, uintptr_t address);

/* Whether the word at `place` points to a node, or to what would be one. `site` gets that one's. */
bool graph_would_follow(struct graph *graph, uintptr_t place, uint32_t *site);

/* Call graph_follow between these two. A root that holds nothing is left out. */
void graph_begin_root(struct graph *graph, struct graph_root root);
void graph_end_root(struct graph *graph);

/* `place` is where the pointer is, if that may be memory in which not all words count. */
void graph_follow(struct graph *graph, uintptr_t pointer, uintptr_t place);
void graph_follow_range(struct graph *graph, struct range range, bool checks_places);

/* Finds all that this round's roots lead to. */
void graph_end_round(struct graph *graph);

/* For the last round, in which a block belongs to the first root that is seen to lead to it. */
uint32_t graph_add_last_root(struct graph *graph, enum holder_kind kind);

size_t graph_size_of(const struct node *node);

static inline bool graph_goes_on(struct graph *graph) {
    marker_goes_on(graph->marker);
    return !graph->marker->out_of_time && !store_is_full;
}
