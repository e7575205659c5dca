/* Turns the paths of one tree into those of another, by a state machine that Python defines. */
#include "glue.h"

#define MEMO "forktail.memo"

/* The steps that Python has been asked for. */
struct memo {
    struct tree asked; /* below the root, a state and then a label */
    struct step {
        uint32_t state, first, count; /* the state plus one, or 0; a run of `labels` */
        bool restarts;
    } *steps; /* by node of `asked` */
    uint32_t *labels;
    size_t step_capacity, label_capacity, label_count;
};

static void free_memo(PyObject *capsule) {
    struct memo *memo = PyCapsule_GetPointer(capsule, MEMO);
    tree_deinit(&memo->asked);
    free(memo->steps);
    free(memo->labels);
    free(memo);
}

PyObject *py_new_memo(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    struct memo *memo = calloc(1, sizeof *memo);
    if (!memo)
        return PyErr_NoMemory();
    PyObject *capsule =
        tree_init(&memo->asked) ? PyCapsule_New(memo, MEMO, free_memo) : PyErr_NoMemory();
    if (!capsule) {
        tree_deinit(&memo->asked);
        free(memo);
    }
    return capsule;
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
    if (!answer || !PyArg_Parse(answer, "(IpO&)", &state, &restarts, as_column, &labels) ||
        !are_labels(&labels))
        return (struct step){0};
    struct step step = {state + 1, memo->label_count, length(&labels), restarts};
    if (!reserve(&memo->labels, &memo->label_capacity, memo->label_count + step.count,
                 sizeof *memo->labels))
        return PyErr_NoMemory(), (struct step){0};
    for (size_t i = 0; i < step.count; i++)
        memo->labels[memo->label_count++] = item(&labels, i);
    return memo->steps[key] = step;
}

struct job {
    struct memo *memo;
    struct tree *source, *target;
    PyObject *ask;
    struct outcome *outcomes; /* by node of the source */
    uint32_t *unknown;
    size_t outcome_capacity, unknown_capacity;
};

/* Goes up to a node that is known, and down again. Returns an outcome with no state on failure. */
static struct outcome outcome_of(struct job *job, uint32_t at) {
    size_t count = 0;
    for (; !job->outcomes[at].state; at = job->source->nodes[at].parent) {
        if (!reserve(&job->unknown, &job->unknown_capacity, count + 1, sizeof *job->unknown))
            return PyErr_NoMemory(), (struct outcome){0};
        job->unknown[count++] = at;
    }
    struct outcome outcome = job->outcomes[at];
    while (count) {
        at = job->unknown[--count];
        uint32_t label = job->source->nodes[at].label;
        struct step step = find_step(job->memo, job->ask, outcome.state - 1, label);
        if (!step.state)
            return (struct outcome){0};
        outcome = (struct outcome){step.restarts ? 0 : outcome.node, step.state};
        for (size_t n = step.first; n < step.first + step.count; n++)
            if (!(outcome.node = tree_child(job->target, outcome.node, job->memo->labels[n])))
                return PyErr_NoMemory(), (struct outcome){0};
        job->outcomes[at] = outcome;
    }
    return outcome;
}

/* Clearing only what was touched keeps a small job in a large tree cheap. */
static void give_back(struct job *job, const uint32_t *nodes, size_t count) {
    struct tree *source = job->source;
    job->outcomes[0].state = 0;
    for (size_t i = 0; i < count; i++)
        for (uint32_t at = nodes[i]; job->outcomes[at].state; at = source->nodes[at].parent)
            job->outcomes[at].state = 0;
    free(source->spare);
    source->spare = job->outcomes;
    source->spare_capacity = job->outcome_capacity;
    job->outcomes = NULL;
}

static void end_job(struct job *job) {
    free(job->outcomes);
    free(job->unknown);
}

PyObject *py_rewrite(PyObject *Py_UNUSED(module), PyObject *args) {
    __attribute__((cleanup(end_job))) struct job job = {0};
    RELEASED Py_buffer column = {0};
    FREED uint32_t *nodes = NULL;
    PyObject *capsule;
    unsigned start;
    if (!PyArg_ParseTuple(args, "OO&O&IOO&", &capsule, as_tree, &job.source, as_tree, &job.target,
                          &start, &job.ask, as_column, &column) ||
        !(job.memo = PyCapsule_GetPointer(capsule, MEMO)) ||
        !(nodes = copy_nodes(&column, job.source)))
        return NULL;
    if (start >= job.target->count)
        return PyErr_Format(PyExc_IndexError, "there is no such node");
    job.outcomes = job.source->spare;
    job.outcome_capacity = job.source->spare_capacity;
    job.source->spare = NULL;
    job.source->spare_capacity = 0;
    if (job.source->count > job.outcome_capacity) { /* zeros are not worth copying */
        free(job.outcomes);
        job.outcomes = NULL;
        job.outcome_capacity = 0;
    }
    if (!reserve_zeroed(&job.outcomes, &job.outcome_capacity, job.source->count,
                        sizeof *job.outcomes))
        return PyErr_NoMemory();
    job.outcomes[0] = (struct outcome){start, 1};

    uint32_t *results, *states;
    OWNED PyObject *first = NEW_COLUMN(length(&column), results);
    OWNED PyObject *second = first ? NEW_COLUMN(length(&column), states) : NULL;
    if (!second)
        return NULL;
    for (size_t i = 0; i < length(&column); i++) {
        struct outcome outcome = outcome_of(&job, nodes[i]);
        if (!outcome.state)
            return NULL;
        results[i] = outcome.node;
        states[i] = outcome.state - 1;
    }
    give_back(&job, nodes, length(&column));
    return PyTuple_Pack(2, first, second);
}
