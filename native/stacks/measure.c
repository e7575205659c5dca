/* Figures for every node of a tree. A node comes after its parent, so one pass gives each. */
#include "glue.h"

/* A walk that goes depth first meets a node's `size` descendants, itself too, from `place` on. */
struct span {
    uint32_t place, size;
};

/* Sorts the nodes of `order`, or all if that is NULL, by keys below `limit`. Ties keep order. */
static uint32_t *sorted(const uint32_t *order, const uint32_t *keys, size_t count, size_t limit) {
    FREED uint32_t *starts = calloc(limit + 1, sizeof *starts);
    uint32_t *result = starts ? malloc(count * sizeof *result) : NULL;
    if (!result)
        return NULL;
    for (size_t at = 0; at < count; at++)
        starts[(size_t)keys[at] + 1]++;
    for (size_t key = 1; key < limit; key++)
        starts[key] += starts[key - 1];
    for (size_t i = 0; i < count; i++) {
        uint32_t at = order ? order[i] : i;
        result[starts[keys[at]]++] = at;
    }
    return result;
}

/* Siblings are met as they come in `order`, which has every node, or else as they were added. */
static struct span *find_spans(const struct tree *tree, const uint32_t *order) {
    FREED uint32_t *taken = calloc(tree->count, sizeof *taken);
    struct span *spans = taken ? calloc(tree->count, sizeof *spans) : NULL;
    if (!spans)
        return NULL;
    for (size_t at = tree->count - 1; at; at--)
        spans[tree->nodes[at].parent].size += ++spans[at].size;
    for (size_t i = 0; i < tree->count; i++) {
        uint32_t at = order ? order[i] : i, parent = tree->nodes[at].parent;
        if (at) {
            spans[at].place = taken[parent] + 1;
            taken[parent] += spans[at].size;
        }
    }
    for (size_t at = 1; at < tree->count; at++)
        spans[at].place += spans[tree->nodes[at].parent].place;
    return spans;
}

static uint32_t *walk_of(const struct span *spans, size_t count) {
    uint32_t *walk = spans ? malloc(count * sizeof *walk) : NULL;
    for (size_t at = 0; walk && at < count; at++)
        walk[spans[at].place] = at;
    return walk;
}

static uint32_t *by_rank(const struct tree *tree, const Py_buffer *ranks) {
    FREED uint32_t *keys = calloc(tree->count, sizeof *keys);
    for (size_t at = 1; keys && at < tree->count; at++) {
        uint32_t label = tree->nodes[at].label;
        if (label >= length(ranks) || item(ranks, label) >= length(ranks))
            return PyErr_Format(PyExc_IndexError, "a label has no rank, or too high a one"), NULL;
        keys[at] = item(ranks, label);
    }
    uint32_t *order = keys ? sorted(NULL, keys, tree->count, length(ranks) + 1) : NULL;
    return order ? order : (PyErr_NoMemory(), NULL);
}

PyObject *py_places(PyObject *Py_UNUSED(module), PyObject *args) {
    struct tree *tree;
    RELEASED Py_buffer nodes = {0}, ranks = {0};
    if (!PyArg_ParseTuple(args, "O&O&O&", as_tree, &tree, as_column, &nodes, as_column, &ranks) ||
        !are_nodes(&nodes, tree))
        return NULL;
    FREED uint32_t *order = by_rank(tree, &ranks);
    if (!order)
        return NULL;
    FREED struct span *spans = find_spans(tree, order);
    if (!spans)
        return PyErr_NoMemory();
    uint32_t *places;
    PyObject *result = NEW_COLUMN(length(&nodes), places);
    for (size_t i = 0; result && i < length(&nodes); i++)
        places[i] = spans[item(&nodes, i)].place;
    return result;
}

PyObject *py_by_level(PyObject *Py_UNUSED(module), PyObject *capsule) {
    struct tree *tree;
    if (!as_tree(capsule, &tree))
        return NULL;
    struct span *spans = find_spans(tree, NULL);
    FREED uint32_t *walk = walk_of(spans, tree->count);
    free(spans);
    FREED uint32_t *depths = walk ? calloc(tree->count, sizeof *depths) : NULL;
    for (size_t at = 1; depths && at < tree->count; at++)
        depths[at] = depths[tree->nodes[at].parent] + 1;
    FREED uint32_t *order = depths ? sorted(walk, depths, tree->count, tree->count) : NULL;
    return order ? PyBytes_FromStringAndSize((char *)order, tree->count * sizeof *order)
                 : PyErr_NoMemory();
}

/* A node counts unless it is within the span of an earlier one that has its label. */
static bool add_by_label(const struct tree *tree, const uint64_t *by_node, uint64_t *by_label,
                         size_t label_count) {
    FREED struct span *spans = find_spans(tree, NULL);
    FREED uint32_t *walk = walk_of(spans, tree->count);
    FREED uint32_t *covered_until = calloc(label_count, sizeof *covered_until);
    if (!walk || !covered_until)
        return false;
    for (size_t place = 1; place < tree->count; place++) {
        uint32_t at = walk[place], label = tree->nodes[at].label;
        if (place >= covered_until[label]) {
            covered_until[label] = place + spans[at].size;
            by_label[label] += by_node[at];
        }
    }
    return true;
}

PyObject *py_weigh(PyObject *Py_UNUSED(module), PyObject *args) {
    struct tree *tree;
    RELEASED Py_buffer nodes = {0}, weights = {0};
    if (!PyArg_ParseTuple(args, "O&O&O&", as_tree, &tree, as_column, &nodes, as_column, &weights) ||
        !are_nodes(&nodes, tree))
        return NULL;
    if (length(&weights) != length(&nodes))
        return PyErr_Format(PyExc_ValueError, "the columns differ in length");
    uint64_t label_count = 1;
    for (size_t at = 1; at < tree->count; at++)
        if (tree->nodes[at].label >= label_count)
            label_count = (uint64_t)tree->nodes[at].label + 1;
    uint64_t *by_node, *by_label;
    OWNED PyObject *first = NEW_COLUMN(tree->count, by_node);
    OWNED PyObject *second = first ? NEW_COLUMN(label_count, by_label) : NULL;
    if (!second)
        return NULL;
    memset(by_node, 0, tree->count * sizeof *by_node);
    memset(by_label, 0, label_count * sizeof *by_label);
    for (size_t i = 0; i < length(&nodes); i++)
        by_node[item(&nodes, i)] += item(&weights, i);
    for (size_t at = tree->count - 1; at; at--)
        by_node[tree->nodes[at].parent] += by_node[at];
    if (!add_by_label(tree, by_node, by_label, label_count))
        return PyErr_NoMemory();
    return PyTuple_Pack(2, first, second);
}
