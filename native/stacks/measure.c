/* Figures for every node of a tree. A node comes after its parent, so one pass gives each. */
#include "glue.h"

/* A walk that goes depth first meets a node's `size` descendants, itself too, from `place` on. */
struct span {
    uint32_t place, size, next_place;
};

static struct span *find_spans(const struct tree *tree) {
    struct span *spans = calloc(tree->count, sizeof *spans);
    if (!spans)
        return NULL;
    for (size_t at = tree->count - 1; at; at--)
        spans[tree->nodes[at].parent].size += ++spans[at].size;
    spans[0].size++;
    spans[0].next_place = 1;
    for (size_t at = 1; at < tree->count; at++) {
        struct span *parent = &spans[tree->nodes[at].parent];
        spans[at].place = parent->next_place;
        spans[at].next_place = spans[at].place + 1;
        parent->next_place += spans[at].size;
    }
    return spans;
}

PyObject *py_layout(PyObject *Py_UNUSED(module), PyObject *capsule) {
    struct tree *tree;
    if (!as_tree(capsule, &tree))
        return NULL;
    FREED struct span *spans = find_spans(tree);
    if (!spans)
        return PyErr_NoMemory();
    int64_t *places, *depths;
    OWNED PyObject *first = new_column(tree->count, &places);
    OWNED PyObject *second = first ? new_column(tree->count, &depths) : NULL;
    for (size_t at = 0; second && at < tree->count; at++) {
        places[at] = spans[at].place;
        depths[at] = at ? depths[tree->nodes[at].parent] + 1 : 0;
    }
    return second ? PyTuple_Pack(2, first, second) : NULL;
}

/* A node counts unless it is within the span of an earlier one that has its label. */
static bool add_by_label(const struct tree *tree, const uint64_t *by_node, uint64_t *by_label,
                         size_t label_count) {
    FREED struct span *spans = find_spans(tree);
    FREED uint32_t *walk = malloc(tree->count * sizeof *walk);
    FREED uint32_t *covered_until = calloc(label_count, sizeof *covered_until);
    if (!spans || !walk || !covered_until)
        return false;
    for (size_t at = 0; at < tree->count; at++)
        walk[spans[at].place] = at;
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
    if (!PyArg_ParseTuple(args, "O&y*y*", as_tree, &tree, &nodes, &weights) ||
        !are_nodes(&nodes, tree))
        return NULL;
    if (length(&weights) != length(&nodes))
        return PyErr_Format(PyExc_ValueError, "the columns differ in length");
    size_t label_count = 1;
    for (size_t at = 1; at < tree->count; at++)
        if (tree->nodes[at].label >= label_count)
            label_count = (size_t)tree->nodes[at].label + 1;
    int64_t *by_node, *by_label;
    OWNED PyObject *first = new_column(tree->count, &by_node);
    OWNED PyObject *second = first ? new_column(label_count, &by_label) : NULL;
    if (!second)
        return NULL;
    memset(by_node, 0, tree->count * sizeof *by_node);
    memset(by_label, 0, label_count * sizeof *by_label);
    for (size_t i = 0; i < length(&nodes); i++)
        by_node[item(&nodes, i)] += item(&weights, i);
    for (size_t at = tree->count - 1; at; at--)
        by_node[tree->nodes[at].parent] += (uint64_t)by_node[at];
    if (!add_by_label(tree, (uint64_t *)by_node, (uint64_t *)by_label, label_count))
        return PyErr_NoMemory();
    return PyTuple_Pack(2, first, second);
}
