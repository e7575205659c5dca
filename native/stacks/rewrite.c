/* Turns the paths of one tree into those of another, by a state machine that Python defines. */
#include "glue.h"

#define MEMO "forktail.memo"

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

static void free_memo(PyObject *capsule) {
    struct memo *memo = PyCapsule_GetPointer(capsule, MEMO);
    tree_deinit(&memo->asked);
    free(memo->outcomes);
    free(memo->steps);
    free(memo->labels);
    free(memo);
}

PyObject *py_new_memo(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    struct memo *memo = calloc(1, sizeof *memo);
    if (memo && tree_init(&memo->asked))
        return PyCapsule_New(memo, MEMO, free_memo);
    free(memo);
    return PyErr_NoMemory();
}

/* Asks Python, if nobody has yet. Returns a step with no state if that fails. */
static struct step find_step(struct memo *memo, PyObject *ask, uint32_t state, uint32_t label) {
    uint32_t key = tree_child(&memo->asked, 0, state);
    key = key ? tree_child(&memo->asked, key, label) : 0;
    if (!key ||
        !reserve_zeroed(&memo->steps, &memo->step_capacity, (size_t)key + 1, sizeof *memo->steps))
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

PyObject *py_rewrite(PyObject *Py_UNUSED(module), PyObject *args) {
    struct tree *source, *target;
    RELEASED Py_buffer nodes = {0};
    PyObject *capsule, *ask;
    unsigned start;
    int forgets;
    struct memo *memo;
    if (!PyArg_ParseTuple(args, "OO&O&IOy*p", &capsule, as_tree, &source, as_tree, &target, &start,
                          &ask, &nodes, &forgets) ||
        !(memo = PyCapsule_GetPointer(capsule, MEMO)) || !are_nodes(&nodes, source))
        return NULL;
    if (start >= target->count)
        return PyErr_Format(PyExc_IndexError, "there is no such node");
    if (!reserve_zeroed(&memo->outcomes, &memo->outcome_capacity, source->count,
                        sizeof *memo->outcomes))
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
    for (size_t i = 0; forgets && i < length(&nodes); i++)
        for (uint32_t at = item(&nodes, i); memo->outcomes[at].state; at = source->nodes[at].parent)
            memo->outcomes[at].state = 0;
    return second ? PyTuple_Pack(2, first, second) : NULL;
}
