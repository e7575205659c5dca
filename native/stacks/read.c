/* What is on the paths to some nodes. */
#include "glue.h"

#define BYTES_AT_ONCE (4 << 20)

/* A borrowed reference to `known[label]`, which `ask(label)` gives if it is still None. */
static PyObject *look_up(PyObject *known, PyObject *ask, uint32_t label) {
    PyObject *value = PyList_GetItem(known, label);
    if (value != Py_None)
        return value;
    value = PyObject_CallFunction(ask, "I", label);
    return value && !PyList_SetItem(known, label, value) ? value : NULL;
}

PyObject *py_split(PyObject *Py_UNUSED(module), PyObject *args) {
    struct tree *tree;
    RELEASED Py_buffer nodes = {0};
    if (!PyArg_ParseTuple(args, "O&O&", as_tree, &tree, as_column, &nodes) ||
        !are_nodes(&nodes, tree))
        return NULL;
    uint32_t *parents, *labels;
    OWNED PyObject *first = NEW_COLUMN(length(&nodes), parents);
    OWNED PyObject *second = first ? NEW_COLUMN(length(&nodes), labels) : NULL;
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

PyObject *py_paths(PyObject *Py_UNUSED(module), PyObject *args) {
    struct tree *tree;
    RELEASED Py_buffer column = {0};
    FREED uint32_t *nodes = NULL;
    PyObject *known, *ask;
    if (!PyArg_ParseTuple(args, "O&O&OO", as_tree, &tree, as_column, &column, &known, &ask) ||
        !(nodes = copy_nodes(&column, tree)))
        return NULL;
    OWNED PyObject *result = PyList_New(length(&column));
    for (size_t i = 0; result && i < length(&column); i++) {
        PyObject *path = path_of(tree, nodes[i], known, ask);
        if (!path || PyList_SetItem(result, i, path))
            return NULL;
    }
    return Py_XNewRef(result);
}

PyObject *py_join(PyObject *Py_UNUSED(module), PyObject *args) {
    struct tree *tree;
    RELEASED Py_buffer column = {0};
    FREED uint32_t *nodes = NULL;
    PyObject *known, *ask;
    int from_the_root;
    if (!PyArg_ParseTuple(args, "O&O&OOp", as_tree, &tree, as_column, &column, &known, &ask,
                          &from_the_root) ||
        !(nodes = copy_nodes(&column, tree)))
        return NULL;
    size_t capacity = PyList_Size(known), count = length(&column);
    FREED struct piece {
        char *bytes;
        Py_ssize_t size;
    } *pieces = PyErr_Occurred() ? NULL : calloc(capacity + 1, sizeof *pieces);
    if (!pieces)
        return PyErr_Occurred() ? NULL : PyErr_NoMemory();
    /* Another thread that was making the same piece may replace it in `known`. */
    OWNED PyObject *kept_alive = PyList_New(0);
    OWNED PyObject *result = kept_alive ? PyList_New(0) : NULL;
    for (size_t i = 0, held = 0; result && i < count && held < BYTES_AT_ONCE; i++) {
        size_t total = 0;
        for (uint32_t at = nodes[i]; at; at = tree->nodes[at].parent) {
            uint32_t label = tree->nodes[at].label;
            if (label >= capacity)
                return PyErr_Format(PyExc_IndexError, "there is no such label");
            struct piece *piece = &pieces[label];
            PyObject *made = NULL;
            if (!piece->bytes &&
                (!(made = look_up(known, ask, label)) || PyList_Append(kept_alive, made) ||
                 PyBytes_AsStringAndSize(made, &piece->bytes, &piece->size)))
                return NULL;
            total += piece->size;
        }
        OWNED PyObject *text = PyBytes_FromStringAndSize(NULL, total);
        if (!text || PyList_Append(result, text))
            return NULL;
        held += total;
        char *bytes = PyBytes_AsString(text);
        size_t done = 0;
        for (uint32_t at = nodes[i]; at; at = tree->nodes[at].parent) {
            struct piece piece = pieces[tree->nodes[at].label];
            memcpy(bytes + (from_the_root ? total - done - piece.size : done), piece.bytes,
                   piece.size);
            done += piece.size;
        }
    }
    return Py_XNewRef(result);
}

PyObject *py_highest(PyObject *Py_UNUSED(module), PyObject *args) {
    struct tree *tree;
    RELEASED Py_buffer column = {0};
    FREED uint32_t *nodes = NULL;
    PyObject *known, *ask;
    long top, reach;
    if (!PyArg_ParseTuple(args, "O&O&OOll", as_tree, &tree, as_column, &column, &known, &ask, &top,
                          &reach) ||
        !(nodes = copy_nodes(&column, tree)))
        return NULL;
    uint32_t *found, *distances;
    OWNED PyObject *first = NEW_COLUMN(length(&column), found);
    OWNED PyObject *second = first ? NEW_COLUMN(length(&column), distances) : NULL;
    for (size_t i = 0; second && i < length(&column); i++) {
        uint32_t at = found[i] = nodes[i];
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
