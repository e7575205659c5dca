#include "python_garbage.h"

#include "base/arena.h"
#include "base/sort.h"
#include "heap/python_origins.h"
#include "image/image.h"
#include "python_objects.h"
#include "tally.h"

#define WORD sizeof(uintptr_t)
#define REFERENCE_TAGS ((uintptr_t)3)

struct node {
    uint32_t pointers;
    uint8_t container; /* its offset in the block, or 0 */
    bool is_leaked;
};

/* The unreached blocks, in the order of `marker->addresses`. */
struct graph {
    struct marker *marker;
    const struct python *python;
    struct node *nodes;
    uint32_t *pending; /* leaked, and not yet read */
    size_t pending_count;
    size_t reading;
    void (*visit)(struct graph *graph, size_t target, uintptr_t pointer);
};

static bool is_unreached(const struct block *block) {
    return image_owns(site_of(block)) && mark_of(block) != VERDICT_REACHABLE;
}

static bool spare_if_immortal(const struct block *block, void *context) {
    struct marker *marker = context;
    if (is_unreached(block) && python_objects_is_immortal(&marker->interpreter->python, block)) {
        marker_keep(marker, block->start);
        marker_scan_block(marker, block);
    }
    return marker_goes_on(marker);
}

static bool list_if_unreached(const struct block *block, void *context) {
    struct marker *marker = context;
    if (is_unreached(block))
        marker->addresses[marker->address_count++] = block->start;
    return true;
}

static size_t index_of(const struct marker *marker, uintptr_t start) {
    size_t index = 0;
    for (size_t count = marker->address_count, half; (half = count / 2); count -= half)
        index += marker->addresses[index + half] <= start ? half : 0;
    return index;
}

static bool read_piece(struct range piece, void *context) {
    struct graph *graph = context;
    struct marker *marker = graph->marker;
    for (uintptr_t at = ALIGN_UP(piece.begin, WORD); at + WORD <= piece.end; at += WORD) {
        uintptr_t pointer = arch_data_address(*(const uintptr_t *)at);
        struct block block;
        if (range_has(marker->bounds, pointer) && marker_find(marker, pointer, &block) &&
            is_unreached(&block) && !python_objects_is_link(graph->python, &block, pointer))
            graph->visit(graph, index_of(marker, block.start), pointer);
    }
    return marker_goes_on(marker);
}

static void read_node(struct graph *graph, size_t index) {
    struct block block;
    if (graph->marker->out_of_time || !blocks_starting_at(graph->marker->addresses[index], &block))
        return;
    struct range range = {block.start, block.start + block.size};
    graph->reading = index;
    if (block.size > page_size || (range.begin ^ (range.end - 1)) >= page_size)
        memory_each_piece(range, PAGES_IN_USE, read_piece, graph);
    else if (memory_touch(range.begin))
        read_piece(range, graph);
}

static void count_pointer(struct graph *graph, size_t target, uintptr_t pointer) {
    struct node *node = &graph->nodes[target];
    uintptr_t object = graph->marker->addresses[target] + node->container;
    if (node->container ? (pointer & ~REFERENCE_TAGS) == object : target != graph->reading)
        node->pointers++;
}

static void mark_leaked(struct graph *graph, size_t target, uintptr_t pointer) {
    (void)pointer;
    if (!graph->nodes[target].is_leaked)
        graph->pending[graph->pending_count++] = target;
    graph->nodes[target].is_leaked = true;
}

static void count_pointers(struct graph *graph) {
    const uintptr_t *starts = graph->marker->addresses;
    size_t count = graph->marker->address_count;
    struct block block;
    for (size_t i = 0; i < count; i++) {
        uintptr_t container = blocks_starting_at(starts[i], &block)
                                  ? python_objects_container(graph->python, &block)
                                  : 0;
        graph->nodes[i].container = container ? container - starts[i] : 0;
    }
    graph->visit = count_pointer;
    for (size_t i = 0; i < count; i++)
        read_node(graph, i);
}

static enum cause with_graph(struct marker *marker, void (*use)(struct graph *)) {
    marker->address_count = 0;
    blocks_each(EVERYWHERE, list_if_unreached, marker);
    size_t count = marker->address_count;
    sort_words(marker->addresses, count);
    size_t size = ALIGN_UP(count * (sizeof(struct node) + sizeof(uint32_t)) + 1, page_size);
    struct graph graph = {marker, &marker->interpreter->python, .nodes = arena_map(size)};
    if (!graph.nodes)
        return CAUSE_MEMORY_LIMIT;
    graph.pending = (uint32_t *)(graph.nodes + count);
    count_pointers(&graph);
    use(&graph);
    SYS(munmap, graph.nodes, size);
    return CAUSE_NONE;
}

static uintptr_t container_at(const struct graph *graph, size_t index) {
    size_t offset = graph->nodes[index].container;
    return offset ? graph->marker->addresses[index] + offset : 0;
}

static bool lacks_pointers(const struct graph *graph, size_t index) {
    uintptr_t container = container_at(graph, index);
    return graph->nodes[index].pointers < (container ? python_objects_references(container) : 1);
}

static void spare_cycles(struct graph *graph) {
    size_t count = graph->marker->address_count;
    graph->visit = mark_leaked;
    for (size_t i = 0; i < count; i++)
        if (lacks_pointers(graph, i))
            mark_leaked(graph, i, 0);
    while (graph->pending_count)
        read_node(graph, graph->pending[--graph->pending_count]);
    for (size_t i = 0; i < count; i++)
        if (container_at(graph, i) && !graph->nodes[i].is_leaked)
            marker_scan_word(graph->marker, container_at(graph, i));
}

static bool doubt_if_pythons(const struct block *block, void *unused) {
    (void)unused;
    if (is_unreached(block) && python_origins_has(site_of(block)))
        set_mark(block, VERDICT_POSSIBLE);
    return true;
}

enum cause python_garbage_spare(struct marker *marker) {
    blocks_each(EVERYWHERE, spare_if_immortal, marker);
    if (!marker_goes_on(marker))
        return CAUSE_NONE;
    enum cause cause = with_graph(marker, spare_cycles);
    if (python_origins_has_abandoned(marker->interpreter))
        blocks_each(EVERYWHERE, doubt_if_pythons, NULL);
    return cause;
}

/* A new list is often a dead one used again, whose site says nothing about it. Its array is new. */
static void lead_from(struct marker *marker, struct block block, uintptr_t container) {
    struct block array;
    if (marker_find(marker, python_objects_list_items(container), &array) &&
        mark_of(&array) == VERDICT_LOST) {
        set_mark(&block, VERDICT_INDIRECT);
        tally_holder(marker, site_of(&block), site_of(&array));
        block = array;
    }
    marker->leader = (struct block){.tag = block.tag}; /* no block has had its turn before it */
    marker_scan_block(marker, &block);
}

static void lead_from_containers(struct graph *graph) {
    struct marker *marker = graph->marker;
    struct block block;
    marker->marking = VERDICT_INDIRECT;
    for (size_t i = 0; i < marker->address_count && !marker->out_of_time; i++)
        if (container_at(graph, i) && lacks_pointers(graph, i) &&
            blocks_starting_at(marker->addresses[i], &block) && mark_of(&block) == VERDICT_LOST)
            lead_from(marker, block, container_at(graph, i));
}

enum cause python_garbage_choose_lost(struct marker *marker) {
    return with_graph(marker, lead_from_containers);
}
