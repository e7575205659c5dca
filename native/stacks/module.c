/* forktail.recording.stacks._tree. _tree.pyi describes the arguments.
 *
 * What a label means is left to Python, which is asked once for each distinct one. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "tree.h"

#define TREE "forktail.tree"
#define MEMO "forktail.memo"
#define RELEASED __attribute__((cleanup(PyBuffer_Release)))
#define FREED __attribute__((cleanup(free_pointer)))
#define OWNED __attribute__((cleanup(drop_reference)))

/* What a rewriting has learnt: of each node of its source, and of each step. */
struct memo {
    struct outcome {
        uint32_t node, state; /* the state is stored plus one, so that 0 is unknown */
    } *outcomes;
    struct tree asked; /* below the root, a state and then a label */
    struct step {
        uint32_t state, first, count; /* the state as above; a run of `labels` */
        bool restarts;
    } *steps; /* by node of `asked` */
    uint32_t *labels;
    size_t outcome_capacity, step_capacity, label_capacity, label_count;
};

static void free_pointer(void *pointer_to_it) {
    void *pointer;
    memcpy(&pointer, pointer_to_it, sizeof pointer);
    free(pointer);
}

static void drop_reference(PyObject **object) {
    Py_XDECREF(*object);
}

static void free_tree(PyObject *capsule) {
    struct tree *tree = PyCapsule_GetPointer(capsule, TREE);
    tree_deinit(tree);
    free(tree);
}

static void free_memo(PyObject *capsule) {
    struct memo *memo = PyCapsule_GetPointer(capsule, MEMO);
    tree_deinit(&memo->asked);
    free(memo->outcomes);
    free(memo->steps);
    free(memo->labels);
    free(memo);
}

static PyObject *new_tree(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    struct tree *tree = malloc(sizeof *tree);
    if (tree && tree_init(tree))
        return PyCapsule_New(tree, TREE, free_tree);
    free(tree);
    return PyErr_NoMemory();
}

static PyObject *new_memo(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    struct memo *memo = calloc(1, sizeof *memo);
    if (memo && tree_init(&memo->asked))
        return PyCapsule_New(memo, MEMO, free_memo);
    free(memo);
    return PyErr_NoMemory();
}

static int as_tree(PyObject *capsule, void *tree) {
    return !!(*(struct tree **)tree = PyCapsule_GetPointer(capsule, TREE));
}

static size_t length(const Py_buffer *numbers) {
    return numbers->len / numbers->itemsize;
}

static uint64_t item(const Py_buffer *numbers, size_t index) {
    switch (numbers->itemsize) {
    case 8:
        return ((const uint64_t *)numbers->buf)[index];
    case 4:
        return ((const uint32_t *)numbers->buf)[index];
    case 2:
        return ((const uint16_t *)numbers->buf)[index];
    default:
        return ((const uint8_t *)numbers->buf)[index];
    }
}

static bool are_nodes(const Py_buffer *nodes, const struct tree *tree) {
    for (size_t i = 0; i < length(nodes); i++)
        if (item(nodes, i) >= tree->count) {
            PyErr_SetString(PyExc_IndexError, "there is no such node");
            return false;
        }
    return true;
}

/* Bytes for `count` 64-bit numbers. */
static PyObject *new_column(size_t count, int64_t **values) {
    PyObject *bytes = PyBytes_FromStringAndSize(NULL, count * sizeof **values);
    *values = bytes ? (int64_t *)PyBytes_AsString(bytes) : NULL;
    return bytes;
}

/* A borrowed reference to `known[label]`, which `ask(label)` gives if it is still None. */
static PyObject *look_up(PyObject *known, PyObject *ask, uint32_t label) {
    PyObject *value = PyList_GetItem(known, label);
    if (value != Py_None)
        return value;
    value = PyObject_CallFunction(ask, "I", label);
    return value && !PyList_SetItem(known, label, value) ? value : NULL;
}

static PyObject *size(PyObject *Py_UNUSED(module), PyObject *capsule) {
    struct tree *tree;
    return as_tree(capsule, &tree) ? PyLong_FromSize_t(tree->count) : NULL;
}

static PyObject *add(PyObject *Py_UNUSED(module), PyObject *args) {
    struct tree *tree;
    RELEASED Py_buffer bases = {0}, kepts = {0}, freshes = {0}, labels = {0};
    if (!PyArg_ParseTuple(args, "O&z*y*y*y*", as_tree, &tree, &bases, &kepts, &freshes, &labels))
        return NULL;
    size_t count = length(&kepts), used = 0;
    if ((bases.buf && length(&bases) != count) || length(&freshes) != count)
        return PyErr_Format(PyExc_ValueError, "the columns differ in length");
    /* A run's `base` is the one among whose fresh labels the last that it keeps is. */
    FREED struct run {
        size_t base, kept, fresh, first;
    } *runs = malloc((count + 1) * sizeof *runs);
    FREED uint32_t *reached = malloc((length(&labels) + 1) * sizeof *reached);
    if (!runs || !reached)
        return PyErr_NoMemory();
    int64_t *tips;
    OWNED PyObject *result = new_column(count, &tips);
    for (size_t i = 0; result && i < count; i++) {
        struct run run = {bases.buf ? item(&bases, i) : i - 1, item(&kepts, i), item(&freshes, i), used};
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

static PyObject *split(PyObject *Py_UNUSED(module), PyObject *args) {
    struct tree *tree;
    RELEASED Py_buffer nodes = {0};
    if (!PyArg_ParseTuple(args, "O&y*", as_tree, &tree, &nodes) || !are_nodes(&nodes, tree))
        return NULL;
    int64_t *parents, *labels;
    OWNED PyObject *first = new_column(length(&nodes), &parents);
    OWNED PyObject *second = first ? new_column(length(&nodes), &labels) : NULL;
    for (size_t i = 0; second && i < length(&nodes); i++) {
        parents[i] = tree->nodes[item(&nodes, i)].parent;
        labels[i] = tree->nodes[item(&nodes, i)].label;
    }
    return second ? PyTuple_Pack(2, first, second) : NULL;
}

/* A tuple of what is known of each label, from the node up. */
static PyObject *path_of(struct tree *tree, uint32_t node, PyObject *known, PyObject *ask) {
    size_t depth = 0;
    for (uint32_t at = node; at; at = tree->nodes[at].parent)
        depth++;
    OWNED PyObject *path = PyTuple_New(depth);
    for (size_t i = 0; path && i < depth; i++, node = tree->nodes[node].parent) {
        PyObject *value = look_up(known, ask, tree->nodes[node].label);
        if (!value || PyTuple_SetItem(path, i, Py_NewRef(value)))
            return NULL;
    }
    return Py_XNewRef(path);
}

static PyObject *paths(PyObject *Py_UNUSED(module), PyObject *args) {
    struct tree *tree;
    RELEASED Py_buffer nodes = {0};
    PyObject *known, *ask;
    if (!PyArg_ParseTuple(args, "O&y*OO", as_tree, &tree, &nodes, &known, &ask) ||
        !are_nodes(&nodes, tree))
        return NULL;
    OWNED PyObject *result = PyList_New(length(&nodes));
    for (size_t i = 0; result && i < length(&nodes); i++) {
        PyObject *path = path_of(tree, item(&nodes, i), known, ask);
        if (!path || PyList_SetItem(result, i, path))
            return NULL;
    }
    return Py_XNewRef(result);
}

static PyObject *join(PyObject *Py_UNUSED(module), PyObject *args) {
    struct tree *tree;
    RELEASED Py_buffer nodes = {0};
    PyObject *known, *ask;
    int from_the_root;
    if (!PyArg_ParseTuple(args, "O&y*OOp", as_tree, &tree, &nodes, &known, &ask, &from_the_root) ||
        !are_nodes(&nodes, tree))
        return NULL;
    size_t capacity = PyList_Size(known), count = length(&nodes);
    FREED struct piece {
        char *bytes; /* `known` keeps them alive */
        Py_ssize_t size;
    } *pieces = PyErr_Occurred() ? NULL : calloc(capacity + 1, sizeof *pieces);
    if (!pieces)
        return PyErr_Occurred() ? NULL : PyErr_NoMemory();
    OWNED PyObject *result = PyList_New(count);
    for (size_t i = 0; result && i < count; i++) {
        size_t total = 0;
        for (uint32_t at = item(&nodes, i); at; at = tree->nodes[at].parent) {
            uint32_t label = tree->nodes[at].label;
            if (label >= capacity)
                return PyErr_Format(PyExc_IndexError, "there is no such label");
            struct piece *piece = &pieces[label];
            PyObject *made = NULL;
            if (!piece->bytes && (!(made = look_up(known, ask, label)) ||
                                  PyBytes_AsStringAndSize(made, &piece->bytes, &piece->size)))
                return NULL;
            total += piece->size;
        }
        PyObject *text = PyBytes_FromStringAndSize(NULL, total);
        if (!text || PyList_SetItem(result, i, text))
            return NULL;
        char *bytes = PyBytes_AsString(text);
        size_t done = 0;
        for (uint32_t at = item(&nodes, i); at; at = tree->nodes[at].parent) {
            struct piece piece = pieces[tree->nodes[at].label];
            memcpy(bytes + (from_the_root ? total - done - piece.size : done), piece.bytes,
                   piece.size);
            done += piece.size;
        }
    }
    return Py_XNewRef(result);
}

static PyObject *highest(PyObject *Py_UNUSED(module), PyObject *args) {
    struct tree *tree;
    RELEASED Py_buffer nodes = {0};
    PyObject *known, *ask;
    long top, reach;
    if (!PyArg_ParseTuple(args, "O&y*OOll", as_tree, &tree, &nodes, &known, &ask, &top, &reach) ||
        !are_nodes(&nodes, tree))
        return NULL;
    int64_t *found, *distances;
    OWNED PyObject *first = new_column(length(&nodes), &found);
    OWNED PyObject *second = first ? new_column(length(&nodes), &distances) : NULL;
    for (size_t i = 0; second && i < length(&nodes); i++) {
        uint32_t at = found[i] = item(&nodes, i);
        distances[i] = 0;
        for (long best = 0, up = 0; at && up < reach && best < top; up++) {
            PyObject *value = look_up(known, ask, tree->nodes[at].label);
            long rank = value ? PyLong_AsLong(value) : -1;
            if (rank == -1 && PyErr_Occurred())
                return NULL;
            if (rank > best) {
                best = rank;
                found[i] = at;
                distances[i] = up;
            }
            at = tree->nodes[at].parent;
        }
    }
    return second ? PyTuple_Pack(2, first, second) : NULL;
}

/* Asks Python, if nobody has yet. Returns a step with no state if that fails. */
static struct step find_step(struct memo *memo, PyObject *ask, uint32_t state, uint32_t label) {
    uint32_t key = tree_child(&memo->asked, 0, state);
    key = key ? tree_child(&memo->asked, key, label) : 0;
    if (!key || !reserve(&memo->steps, &memo->step_capacity, (size_t)key + 1, sizeof *memo->steps))
        return PyErr_NoMemory(), (struct step){0};
    if (memo->steps[key].state)
        return memo->steps[key];

    OWNED PyObject *answer = PyObject_CallFunction(ask, "II", state, label);
    RELEASED Py_buffer labels = {0};
    int restarts;
    if (!answer || !PyArg_Parse(answer, "(Ipy*)", &state, &restarts, &labels))
        return (struct step){0};
    struct step step = {state + 1, memo->label_count, length(&labels), restarts};
    if (!reserve(&memo->labels, &memo->label_capacity, memo->label_count + step.count,
                 sizeof *memo->labels))
        return PyErr_NoMemory(), (struct step){0};
    for (size_t i = 0; i < step.count; i++)
        memo->labels[memo->label_count++] = item(&labels, i);
    return memo->steps[key] = step;
}

static PyObject *rewrite(PyObject *Py_UNUSED(module), PyObject *args) {
    struct tree *source, *target;
    RELEASED Py_buffer nodes = {0};
    PyObject *capsule, *ask;
    unsigned start;
    struct memo *memo;
    if (!PyArg_ParseTuple(args, "OO&O&IOy*", &capsule, as_tree, &source, as_tree, &target, &start,
                          &ask, &nodes) ||
        !(memo = PyCapsule_GetPointer(capsule, MEMO)) || !are_nodes(&nodes, source))
        return NULL;
    if (start >= target->count)
        return PyErr_Format(PyExc_IndexError, "there is no such node");
    if (!reserve(&memo->outcomes, &memo->outcome_capacity, source->count, sizeof *memo->outcomes))
        return PyErr_NoMemory();
    memo->outcomes[0] = (struct outcome){start, 1};

    int64_t *results, *states;
    OWNED PyObject *first = new_column(length(&nodes), &results);
    OWNED PyObject *second = first ? new_column(length(&nodes), &states) : NULL;
    FREED uint32_t *unknown = NULL;
    size_t capacity = 0;
    for (size_t i = 0; second && i < length(&nodes); i++) {
        uint32_t at = item(&nodes, i);
        size_t count = 0;
        for (; !memo->outcomes[at].state; at = source->nodes[at].parent) {
            if (!reserve(&unknown, &capacity, count + 1, sizeof *unknown))
                return PyErr_NoMemory();
            unknown[count++] = at;
        }
        struct outcome outcome = memo->outcomes[at];
        while (count) {
            at = unknown[--count];
            struct step step = find_step(memo, ask, outcome.state - 1, source->nodes[at].label);
            if (!step.state)
                return NULL;
            outcome = (struct outcome){step.restarts ? 0 : outcome.node, step.state};
            for (size_t n = step.first; n < step.first + step.count; n++)
                if (!(outcome.node = tree_child(target, outcome.node, memo->labels[n])))
                    return PyErr_NoMemory();
            memo->outcomes[at] = outcome;
        }
        results[i] = outcome.node;
        states[i] = outcome.state - 1;
    }
    return second ? PyTuple_Pack(2, first, second) : NULL;
}

static PyMethodDef methods[] = {
    {"new_tree", new_tree, METH_NOARGS, "A tree that has only the empty path."},
    {"new_memo", new_memo, METH_NOARGS, "For one way of rewriting one tree."},
    {"size", size, METH_O, "Count the nodes."},
    {"add", add, METH_VARARGS, "Add paths that are given by how they differ from earlier ones."},
    {"split", split, METH_VARARGS, "Give the nodes' parents and labels."},
    {"paths", paths, METH_VARARGS, "Give a tuple for each node."},
    {"join", join, METH_VARARGS, "Give bytes for each node."},
    {"highest", highest, METH_VARARGS, "Find the nearest of the best labels above each node."},
    {"rewrite", rewrite, METH_VARARGS, "Run a state machine down the path to each node."},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_tree", .m_methods = methods};

PyMODINIT_FUNC PyInit__tree(void) {
    return PyModuleDef_Init(&definition);
}
