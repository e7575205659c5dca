#include "holders.h"

#include "frames.h"
#include "image/channel.h"
#include "image/image.h"
#include "leftovers.h"
#include "unwind/modules.h"
#include "variables.h"

#define TIME_LIMIT_NS (10 * SECOND_NS)
#define BLOCK_LIMIT_NS 4000
#define BYTE_LIMIT_NS 8
#define LIVE_OLDER_LIMIT_NS (50 * SECOND_NS)

/* Returns its number in the log. */
static uint32_t use_root(struct holders *holders, uint32_t index) {
    struct graph_root *root = ITEMS(struct graph_root, holders->graph.roots) + index;
    struct holder_root *used = root->number ? NULL : APPEND(struct holder_root, holders->roots);
    if (used) {
        *used = (struct holder_root){root->first, root->last, root->kind, root->tid};
        for (uint64_t *word = &used->first; root->object && word <= &used->last; word++)
            *word = root->kind == HOLDER_TLS ? module_tls_variable(root->object, *word)
                                             : module_variable(*word);
        root->number = ITEM_COUNT(struct holder_root, holders->roots);
    }
    return root->number - 1;
}

/* The first block of a row is the one nearest to a root, so its parent gives the shortest chain.
 * Each node's `parent` becomes its nearest root, and its `edges` the number of its row plus 1. */
static void sum_by_site(struct holders *holders) {
    struct node *nodes = ITEMS(struct node, holders->graph.nodes);
    const struct node *end = nodes + ITEM_COUNT(struct node, holders->graph.nodes), *last = nodes;
    for (struct node *node = nodes + 1; node < end && !store_is_full; node++) {
        const struct node *parent = node->parent & OF_ROOT ? NULL : nodes + node->parent;
        node->parent = parent ? parent->parent : node->parent & ~OF_ROOT;
        node->edges = parent ? parent->edges : 0;
        if (!node->site)
            continue;
        uint32_t key[] = {node->site, node->parent, node->low, node->high};
        uint32_t last_key[] = {last->site, last->parent, last->low, last->high};
        const uint32_t *number = &last->edges;
        if (memcmp(key, last_key, sizeof key)) {
            uint32_t *slot = table_slot(&holders->row_numbers, hash_bytes(1, key, sizeof key));
            struct holding *row = slot && !*slot ? APPEND(struct holding, holders->rows) : NULL;
            if (store_is_full)
                return;
            if (row) {
                *row = (struct holding){.site = node->site,
                                        .via = node->edges,
                                        .nearest = use_root(holders, node->parent),
                                        .low = use_root(holders, node->low),
                                        .high = use_root(holders, node->high)};
                *slot = ITEM_COUNT(struct holding, holders->rows);
            }
            number = slot;
        }
        node->edges = *number;
        struct holding *row = ITEMS(struct holding, holders->rows) + node->edges - 1;
        row->bytes += graph_size_of(node);
        row->blocks++;
        last = node;
    }
}

static enum cause search(struct graph *graph, const struct roots *roots) {
    enum cause cause = channel_blind ? older_survey(&graph->older, roots) : CAUSE_NONE;
    if (cause)
        return cause;
    variables_add(graph);
    graph_end_round(graph);
    frames_add(graph);
    return graph->unfound && graph_goes_on(graph) ? leftovers_add(graph, roots) : CAUSE_NONE;
}

void holders_find(struct holders *holders, const struct roots *roots, enum holders_moment moment) {
    struct marker *marker = roots->marker;
    struct graph *graph = &holders->graph;
    size_t held = marker->block_count - marker->unreached, older;
    if (!held)
        return;
    holders->cause = CAUSE_SCAN_FAULT; /* if this is left by a jump */
    if (!budget_allows(roots, moment, &older)) {
        holders->cause = CAUSE_SKIPPED;
        return;
    }
    marker->deadline = sys_now_ns() + TIME_LIMIT_NS + BLOCK_LIMIT_NS * (uint64_t)held +
                       BYTE_LIMIT_NS * marker->byte_count;
    marker->deadline += image->is_copy ? LIVE_OLDER_LIMIT_NS : 0;
    enum cause cause = CAUSE_NONE;
    if (graph_init(graph, marker, roots->stacks)) {
        graph->older_allowance = channel_blind || image->by_fork ? older : 0;
        cause = search(graph, roots);
    }
    if (!cause && graph_goes_on(graph))
        sum_by_site(holders);
    holders->cause = store_is_full         ? CAUSE_MEMORY_LIMIT
                     : marker->out_of_time ? CAUSE_SCAN_TIMEOUT
                                           : cause;
}

void holders_publish(const struct holders *holders, uint32_t serial) {
    size_t roots = holders->cause ? 0 : ITEM_COUNT(struct holder_root, holders->roots);
    size_t rows = holders->cause ? 0 : ITEM_COUNT(struct holding, holders->rows);
    size_t total = roots + rows;
    const char *root = holders->roots.bytes, *row = holders->rows.bytes;
    do {
        size_t some_roots = MIN(roots, HOLDINGS_PER_RECORD),
               some_rows = MIN(rows, HOLDINGS_PER_RECORD);
        size_t root_bytes = some_roots * sizeof(struct holder_root);
        size_t row_bytes = some_rows * sizeof(struct holding);
        struct holders_record *record =
            channel_claim(sizeof *record + root_bytes + row_bytes, NULL);
        if (!record)
            return;
        record->scan = serial;
        record->cause = holders->cause;
        record->total = total;
        record->root_count = some_roots;
        record->row_count = some_rows;
        memcpy(record->roots, root, root_bytes);
        memcpy(record->roots + some_roots, row, row_bytes);
        channel_commit(&record->header, RECORD_HOLDERS);
        root += root_bytes, roots -= some_roots;
        row += row_bytes, rows -= some_rows;
    } while (roots || rows);
}

void holders_deinit(struct holders *holders) {
    graph_deinit(&holders->graph);
    array_deinit(&holders->roots);
    array_deinit(&holders->rows);
    array_deinit(&holders->row_numbers.entries);
}
