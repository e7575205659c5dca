#include "plan.h"

#include <stdbool.h>

static int invalid(void) {
    if (!PyErr_Occurred())
        PyErr_SetString(PyExc_ValueError, "the decode plan is not valid");
    return -1;
}

static bool is_sound(const struct node *node) {
    if (node->depth > MAX_DEPTH || !node->alignment || node->alignment & (node->alignment - 1))
        return false;
    const struct node *element = node->branch_count == 1 ? node->branches[0].node : NULL;
    switch (node->kind) {
    case KIND_INTEGER:
    case KIND_ENUM:
        return node->bits >= 1 && node->bits <= 64;
    case KIND_FLOAT:
        return node->bits == 32 || node->bits == 64;
    case KIND_STRING:
        return node->alignment >= 8;
    case KIND_ARRAY:
        return element;
    case KIND_TEXT:
        return element && element->bits == 8;
    case KIND_NUMBERS:
        return element && element->kind == KIND_INTEGER && node->alignment >= 8 &&
               element->bits >= 8 && !(element->bits & (element->bits - 1));
    default:
        return node->kind < KIND_COUNT;
    }
}

static int load_branch(struct plan *plan, struct node *node, struct branch *branch,
                       PyObject *item) {
    Py_ssize_t child;
    unsigned long long low, high;
    if (!PyTuple_Check(item) || !PyArg_ParseTuple(item, "nUKK", &child, &branch->name, &low, &high))
        return invalid();
    branch->range = (struct range){low, high};
    if (node->kind == KIND_ENUM)
        return 0;
    /* Children come first, which rules out a cycle. */
    if (child < 0 || child >= node - plan->nodes)
        return invalid();
    branch->node = &plan->nodes[child];
    if (node->depth <= branch->node->depth)
        node->depth = branch->node->depth + 1;
    return 0;
}

static int load_node(struct plan *plan, struct node *node, PyObject *item) {
    unsigned long long alignment, min_bits, length;
    PyObject *branches;
    if (!PyTuple_Check(item) ||
        !PyArg_ParseTuple(item, "IIIIIIKKKO!", &node->kind, &node->flags, &node->role, &node->bits,
                          &node->store, &node->load, &alignment, &min_bits, &length, &PyTuple_Type,
                          &branches))
        return invalid();
    node->alignment = alignment;
    node->min_bits = min_bits;
    node->length = length;
    node->branch_count = PyTuple_Size(branches);
    if (node->branch_count) {
        node->branches = PyMem_Calloc(node->branch_count, sizeof *node->branches);
        if (!node->branches) {
            PyErr_NoMemory();
            return -1;
        }
    }
    for (size_t i = 0; i < node->branch_count; i++)
        if (load_branch(plan, node, &node->branches[i], PyTuple_GetItem(branches, i)) < 0)
            return -1;
    size_t highest = node->store > node->load ? node->store : node->load;
    if (highest > plan->node_count || !is_sound(node))
        return invalid();
    if (plan->register_count <= highest)
        plan->register_count = highest + 1;
    return 0;
}

int plan_init(struct plan *plan, PyObject *nodes) {
    *plan = (struct plan){.source = Py_NewRef(nodes)};
    if (!PyTuple_Check(nodes))
        return invalid();
    plan->nodes = PyMem_Calloc(PyTuple_Size(nodes), sizeof *plan->nodes);
    if (!plan->nodes) {
        PyErr_NoMemory();
        return -1;
    }
    plan->node_count = PyTuple_Size(nodes);
    for (size_t i = 0; i < plan->node_count; i++)
        if (load_node(plan, &plan->nodes[i], PyTuple_GetItem(nodes, i)) < 0)
            return -1;
    return 0;
}

void plan_deinit(struct plan *plan) {
    for (size_t i = 0; i < plan->node_count; i++)
        PyMem_Free(plan->nodes[i].branches);
    PyMem_Free(plan->nodes);
    Py_DECREF(plan->source);
}

int plan_scope(const struct plan *plan, PyObject *index, const struct node **scope) {
    *scope = NULL;
    if (index == Py_None)
        return 0;
    size_t at = PyLong_AsSize_t(index);
    if (at >= plan->node_count || plan->nodes[at].kind != KIND_STRUCT)
        return invalid();
    *scope = &plan->nodes[at];
    return 0;
}
