/* forktail.recording.stacks._tree: the loops over a tree's nodes.
 *
 * What a label means is left to Python, which is asked once for each distinct one. */
#include "glue.h"

static void free_tree(PyObject *capsule) {
    struct tree *tree = PyCapsule_GetPointer(capsule, TREE);
    tree_deinit(tree);
    free(tree);
}

static PyObject *new_tree(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    struct tree *tree = malloc(sizeof *tree);
    if (!tree)
        return PyErr_NoMemory();
    PyObject *capsule = tree_init(tree) ? PyCapsule_New(tree, TREE, free_tree) : PyErr_NoMemory();
    if (!capsule) {
        tree_deinit(tree);
        free(tree);
    }
    return capsule;
}

static PyObject *size(PyObject *Py_UNUSED(module), PyObject *capsule) {
    struct tree *tree;
    return as_tree(capsule, &tree) ? PyLong_FromSize_t(tree->count) : NULL;
}

static PyObject *add(PyObject *Py_UNUSED(module), PyObject *args) {
    struct tree *tree;
    RELEASED Py_buffer bases = {0}, kepts = {0}, freshes = {0}, labels = {0};
    PyObject *base;
    if (!PyArg_ParseTuple(args, "O&OO&O&O&", as_tree, &tree, &base, as_column, &kepts, as_column,
                          &freshes, as_column, &labels) ||
        (base != Py_None && !as_column(base, &bases)) || !are_labels(&labels))
        return NULL;
    size_t count = length(&kepts), used = 0;
    if ((bases.obj && length(&bases) != count) || length(&freshes) != count)
        return PyErr_Format(PyExc_ValueError, "the columns differ in length");
    /* A run's `base` is the one among whose fresh labels the last that it keeps is. */
    FREED struct run {
        uint64_t base, kept, fresh, first;
    } *runs = calloc(count + 1, sizeof *runs);
    FREED uint32_t *reached = calloc(length(&labels) + 1, sizeof *reached);
    if (!runs || !reached)
        return PyErr_NoMemory();
    uint32_t *tips;
    OWNED PyObject *result = NEW_COLUMN(count, tips);
    for (size_t i = 0; result && i < count; i++) {
        struct run run = {bases.obj ? item(&bases, i) : i - 1, item(&kepts, i), item(&freshes, i),
                          used};
        if (run.fresh > length(&labels) - used ||
            (run.kept && (run.base >= i || run.kept > runs[run.base].kept + runs[run.base].fresh)))
            return PyErr_Format(PyExc_ValueError, "a path has labels that are not there");
        uint32_t node = 0;
        if (run.kept) {
            while (run.kept <= runs[run.base].kept)
                run.base = runs[run.base].base;
            node = reached[runs[run.base].first + run.kept - runs[run.base].kept - 1];
        }
        for (; used < run.first + run.fresh; used++)
            if (!(node = reached[used] = tree_child(tree, node, item(&labels, used))))
                return PyErr_NoMemory();
        runs[i] = run;
        tips[i] = node;
    }
    return Py_XNewRef(result);
}

static PyMethodDef methods[] = {
    {"new_tree", new_tree, METH_NOARGS, "A tree that has only the empty path."},
    {"new_memo", py_new_memo, METH_NOARGS, "For one way of rewriting one tree."},
    {"size", size, METH_O, "Count the nodes."},
    {"add", add, METH_VARARGS, "Add paths that are given by how they differ from earlier ones."},
    {"split", py_split, METH_VARARGS, "Give the nodes' parents and labels."},
    {"paths", py_paths, METH_VARARGS, "Give a tuple for each node."},
    {"join", py_join, METH_VARARGS, "Give bytes for each node."},
    {"highest", py_highest, METH_VARARGS, "Find the nearest of the best labels above each node."},
    {"rewrite", py_rewrite, METH_VARARGS, "Run a state machine down the path to each node."},
    {"places", py_places, METH_VARARGS, "Give the nodes' places in a walk that goes depth first."},
    {"by_level", py_by_level, METH_O, "Give all the nodes, the shallowest first."},
    {"weigh", py_weigh, METH_VARARGS, "Add up weights by node and by label."},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_tree", .m_methods = methods};

PyMODINIT_FUNC PyInit__tree(void) {
    return PyModuleDef_Init(&definition);
}
