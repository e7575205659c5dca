#include "graph.h"

#include "budget.h"
#include "heap/allocator.h"
#include "heap/scrub.h"
#include "image/image.h"
#include "rust_tables.h"
#include "scan/interior.h"
#include "scan/python_objects.h"

#define WORD sizeof(uintptr_t)
#define NODES(graph) ITEMS(struct node, (graph)->nodes)
#define NODE_COUNT(graph) ITEM_COUNT(struct node, (graph)->nodes)
#define ROOT_COUNT(graph) ITEM_COUNT(struct graph_root, (graph)->roots)
#define BLOCKS_AHEAD 16
#define WORDS_AHEAD 4
#define ELEMENTS_AHEAD 16
#define BLOCKS_IN_CACHE 65536
#define IN_PAGES (1u << 31) /* a size that is too large to be kept to the byte */
#define UNSET UINT32_MAX

static void add_edge(struct graph *graph, uint32_t target) {
    uint32_t *edge = APPEND(uint32_t, graph->edges);
    if (edge)
        *edge = target;
    store_is_full |= ITEM_COUNT(uint32_t, graph->edges) == UINT32_MAX;
}

/* Edge 0 is the empty list, and node 0 is none. */
bool graph_init(struct graph *graph, struct marker *marker, const struct stacks *stacks) {
    store_is_full = false;
    *graph = (struct graph){.marker = marker, .stacks = stacks, .round_node = 1};
    graph->unfound = marker->block_count - marker->unreached;
    graph->is_large = marker->block_count > BLOCKS_IN_CACHE;
    add_edge(graph, 0);
    return APPEND(struct node, graph->nodes);
}

static struct array *array_of(const struct graph *graph, size_t number) {
    static const uint16_t offsets[] = {
        offsetof(struct graph, roots),
        offsetof(struct graph, nodes),
        offsetof(struct graph, edges),
        offsetof(struct graph, pending),
        offsetof(struct graph, places),
        offsetof(struct graph, numbers.directory.entries),
        offsetof(struct graph, numbers.pages),
        offsetof(struct graph, older.ranges),
        offsetof(struct graph, older.chunks),
        offsetof(struct graph, older.numbers),
        offsetof(struct graph, older.spans.directory.entries),
        offsetof(struct graph, older.spans.pages),
    };
    return number < COUNT_OF(offsets) ? (struct array *)((char *)graph + offsets[number]) : NULL;
}

void graph_deinit(struct graph *graph) {
    struct array *array;
    for (size_t i = 0; (array = array_of(graph, i)); i++)
        array_deinit(array);
}

bool graph_owns(const struct graph *graph, uintptr_t address) {
    const struct array *array;
    for (size_t i = 0; (array = array_of(graph, i)); i++)
        if (address - (uintptr_t)array->bytes < array->size)
            return true;
    return false;
}

size_t graph_size_of(const struct node *node) {
    return node->size & IN_PAGES ? (size_t)(node->size & ~IN_PAGES) * 4096 : node->size;
}

/* A link that is a member of a struct points to the same member of the next. */
static bool is_link(const struct marker *marker, const struct block *block, uintptr_t pointer) {
    if (pointer % WORD || !memory_touch(pointer))
        return false;
    struct block next;
    uintptr_t onward = *(const uintptr_t *)pointer;
    return range_has(marker->bounds, onward) && marker_find(marker, onward, &next) &&
           next.tag != block->tag && next.size == block->size &&
           onward - next.start == pointer - block->start;
}

/* Any other pointer into the middle of a block counts only where no proper one leads to it. */
static bool holds(const struct graph *graph, uintptr_t pointer, uintptr_t place,
                  const struct block *block) {
    const struct marker *marker = graph->marker;
    enum verdict mark = mark_of(block);
    bool is_proper = mark == VERDICT_REACHABLE && !graph->is_weak &&
                     (pointer == block->start || range_has(allocator.loader, place) ||
                      is_control_bytes(block, pointer, 4) || is_link(marker, block, pointer) ||
                      interior_is_deliberate(block, pointer));
    if (!is_proper && mark != VERDICT_POSSIBLE)
        return false;
    if (unlikely(marker->interpreter) &&
        python_objects_is_link(&marker->interpreter->python, block, pointer))
        return false;
    return !place || graph->is_in_tls || marker_root_word_counts(marker, place, pointer, block);
}

/* libc's variables point to its free chunks, which are full of stale pointers. */
static bool may_enter_older(const struct graph *graph, uintptr_t place) {
    return graph->older_allowance && !graph->is_weak &&
           !(place && (graph->is_last_round || graph->marker->root != ROOT_PROGRAM));
}

/* Returns where the number of the node is kept, or NULL if the pointer leads to none. For older
 * memory the block has no tag, and has no size until it is asked for. */
ALWAYS_INLINE uint32_t *find(struct graph *graph, uintptr_t pointer, uintptr_t place,
                             struct block *block) {
    struct marker *marker = graph->marker;
    if (range_has(marker->bounds, pointer) && marker_find(marker, pointer, block))
        return holds(graph, pointer, place, block)
                   ? shadow_slot(&graph->numbers, (uintptr_t)block->tag / sizeof *block->tag)
                   : NULL;
    if (!may_enter_older(graph, place))
        return NULL;
    /* An inherited block has no mark that says whether some pointer is to its start. */
    if (image->by_fork && blocks_find(pointer, block))
        return pointer % WORD == 0 || interior_is_deliberate(block, pointer)
                   ? shadow_slot(&graph->numbers, (uintptr_t)block->tag / sizeof *block->tag)
                   : NULL;
    *block = (struct block){pointer, 0, NULL};
    return older_find(&graph->older, &block->start);
}

static uint32_t own_site(const struct block *block) {
    return block->tag && image_owns(site_of(block)) ? site_of(block) : 0;
}

bool graph_would_follow(struct graph *graph, uintptr_t place, uint32_t *site) {
    struct block block;
    bool is_found = find(graph, arch_data_address(*(const uintptr_t *)place), place, &block);
    *site = is_found ? own_site(&block) : 0;
    return is_found;
}

/* Until the node has been read, `edges` has its slack, above a bit for whether it is doubted. */
static uint32_t add_node(struct graph *graph, struct block *block) {
    size_t size = block->tag ? block->size : older_size(&graph->older, block->start);
    size_t older_cost = own_site(block) ? 0 : 1 + size / BYTES_FOR_A_BLOCK;
    bool fits = older_cost <= graph->older_allowance && NODE_COUNT(graph) < OF_ROOT;
    struct node *node = fits ? APPEND(struct node, graph->nodes) : NULL;
    if (!node)
        return 0;
    *node = (struct node){.start = block->start,
                          .size = size < IN_PAGES ? size : IN_PAGES | size / 4096,
                          .site = own_site(block),
                          .edges = block->tag && blocks_is_doubted(block),
                          .parent = graph->source};
    if (unlikely(allocator.uses_slack) && block->tag)
        node->edges |= MIN(interior_extent(block) - size, INT32_MAX) << 1;
    graph->unfound -= !older_cost;
    graph->older_allowance -= older_cost;
    return NODE_COUNT(graph) - 1;
}

void graph_follow(struct graph *graph, uintptr_t pointer, uintptr_t place) {
    struct block block;
    uint32_t *number = find(graph, arch_data_address(pointer), place, &block);
    if (!number || (*number && (*number < graph->round_node || *number == graph->source)))
        return;
    if (*number)
        graph->has_joins = true;
    else if (!(*number = add_node(graph, &block)))
        return;
    if (!graph->is_last_round)
        add_edge(graph, *number);
}

/* A small block's slot and its number are far apart, and neither is likely to be in the cache. */
ALWAYS_INLINE void prefetch_lookup(const struct graph *graph, uintptr_t pointer) {
    const struct region *region =
        range_has(graph->marker->bounds, pointer) ? blocks_region(pointer) : NULL;
    const uint32_t *slot = region ? blocks_common_slot(region, pointer) : NULL;
    if (slot) {
        __builtin_prefetch(slot);
        __builtin_prefetch(shadow_find(&graph->numbers, (uintptr_t)slot / sizeof *slot));
    }
}

ALWAYS_INLINE bool follow_words(struct graph *graph, struct range piece, bool checks_places) {
    struct range bounds =
        graph->older_allowance ? (struct range){page_size, UINTPTR_MAX} : graph->marker->bounds;
    for (uintptr_t at = ALIGN_UP(piece.begin, WORD); at + WORD <= piece.end; at += WORD) {
        uintptr_t pointer = arch_data_address(*(const uintptr_t *)at);
        if (!range_has(bounds, pointer))
            continue;
        if (graph->is_large && piece.end - at > ELEMENTS_AHEAD * WORD)
            prefetch_lookup(graph, ((const uintptr_t *)at)[ELEMENTS_AHEAD]);
        if (graph->is_large && graph->source + 1 == NODE_COUNT(graph)) { /* as in a list */
            __builtin_prefetch((const void *)pointer);
            prefetch_lookup(graph, pointer);
        }
        graph_follow(graph, pointer, checks_places ? at : 0);
    }
    return graph_goes_on(graph);
}

static bool follow_block_piece(struct range piece, void *graph) {
    return follow_words(graph, piece, false);
}

static bool follow_root_piece(struct range piece, void *graph) {
    return follow_words(graph, piece, true);
}

void graph_follow_range(struct graph *graph, struct range range, bool checks_places) {
    if (range.begin >= range.end)
        return;
    if (checks_places || (range.begin ^ (range.end - 1)) >= page_size)
        memory_each_piece(range, PAGES_IN_USE,
                          checks_places ? follow_root_piece : follow_block_piece, graph);
    else if (memory_touch(range.begin))
        follow_block_piece(range, graph);
}

/* Returns the list's start, or 0 if it is empty. */
static uint32_t end_edges(struct graph *graph, uint32_t first) {
    if (ITEM_COUNT(uint32_t, graph->edges) == first)
        return 0;
    add_edge(graph, 0);
    return first;
}

void graph_begin_root(struct graph *graph, struct graph_root root) {
    struct graph_root *added = APPEND(struct graph_root, graph->roots);
    root.edges = ITEM_COUNT(uint32_t, graph->edges);
    graph->source = OF_ROOT | (ROOT_COUNT(graph) - 1);
    if (added)
        *added = root;
}

void graph_end_root(struct graph *graph) {
    if (store_is_full)
        return;
    struct graph_root *root = ITEMS(struct graph_root, graph->roots) + ROOT_COUNT(graph) - 1;
    if (!end_edges(graph, root->edges))
        graph->roots.used -= sizeof *root;
}

uint32_t graph_add_last_root(struct graph *graph, enum holder_kind kind) {
    graph->is_last_round = true;
    graph_begin_root(graph, (struct graph_root){.kind = kind});
    return graph->source;
}

static void prefetch_targets(const struct graph *graph, const struct node *node) {
    const uintptr_t *words = (const uintptr_t *)ALIGN_DOWN(node->start, WORD);
    if (node->start % page_size > page_size - WORDS_AHEAD * WORD || !memory_touch(node->start))
        return;
    for (size_t i = 0; i < WORDS_AHEAD; i++)
        prefetch_lookup(graph, words[i]);
}

static void read_node(struct graph *graph, uint32_t number) {
    const struct node *node = NODES(graph) + number;
    struct range whole = {node->start, node->start + graph_size_of(node) + (node->edges >> 1)};
    uintptr_t sure = node->edges & 1 ? whole.begin + SCRUB_HEAD_BYTES : whole.end;
    uint32_t first = ITEM_COUNT(uint32_t, graph->edges);
    graph->source = number;
    graph_follow_range(graph, (struct range){whole.begin, MIN(sure, whole.end)}, false);
    if (unlikely(sure < whole.end)) {
        graph->is_weak = true;
        graph_follow_range(graph, (struct range){sure, whole.end}, false);
        graph->is_weak = false;
    }
    first = end_edges(graph, first);
    struct node *done = NODES(graph) + number; /* the array may have moved */
    done->edges = first;
    done->low = done->high = UNSET;
}

/* Gives the root's number to each node that it leads to, and that has none yet. */
static void flood(struct graph *graph, uint32_t root, bool is_high) {
    const uint32_t *edges = ITEMS(uint32_t, graph->edges);
    for (uint32_t list = ITEMS(struct graph_root, graph->roots)[root].edges;;) {
        for (; edges[list]; list++) {
            struct node *node = NODES(graph) + edges[list];
            uint32_t *label = is_high ? &node->high : &node->low, *later;
            if (*label != UNSET)
                continue;
            *label = root;
            if (node->edges && (later = APPEND(uint32_t, graph->pending)))
                *later = node->edges;
        }
        if (!graph->pending.used)
            return;
        graph->pending.used -= sizeof list;
        list = ITEMS(uint32_t, graph->pending)[ITEM_COUNT(uint32_t, graph->pending)];
    }
}

static void label_round(struct graph *graph) {
    struct node *nodes = NODES(graph);
    if (graph->has_joins && !graph->is_last_round) {
        for (size_t root = graph->round_root; root < ROOT_COUNT(graph); root++)
            flood(graph, root, false);
        for (size_t root = ROOT_COUNT(graph); root-- > graph->round_root;)
            flood(graph, root, true);
        return;
    }
    for (struct node *node = nodes + graph->round_node; node < nodes + NODE_COUNT(graph); node++)
        node->low = node->high =
            node->parent & OF_ROOT ? node->parent & ~OF_ROOT : nodes[node->parent].low;
}

void graph_end_round(struct graph *graph) {
    size_t number = graph->round_node;
    for (; number < NODE_COUNT(graph) && graph_goes_on(graph); number++) {
        if (graph->is_large && number + BLOCKS_AHEAD < NODE_COUNT(graph)) {
            __builtin_prefetch((const void *)NODES(graph)[number + BLOCKS_AHEAD].start);
            prefetch_targets(graph, NODES(graph) + number + BLOCKS_AHEAD / 2);
        }
        read_node(graph, number);
    }
    if (graph_goes_on(graph))
        label_round(graph);
    graph->round_root = ROOT_COUNT(graph);
    graph->round_node = number;
    graph->has_joins = false;
}
