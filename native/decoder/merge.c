#include "merge.h"

#define NO_TIME (-((nanoseconds)1 << 126))

bool merge_init(struct merge *merge, PyObject *iterators) {
    size_t count = PyTuple_Size(iterators);
    *merge = (struct merge){.sources = PyMem_Calloc(count, sizeof *merge->sources),
                            .heap = PyMem_Calloc(count, sizeof *merge->heap)};
    if (!merge->sources || !merge->heap)
        return PyErr_NoMemory();
    for (; merge->count < count; merge->count++) {
        PyObject *iterator = PyObject_GetIter(PyTuple_GetItem(iterators, merge->count));
        if (!(merge->sources[merge->count].iterator = iterator))
            return false;
    }
    return true;
}

void merge_deinit(struct merge *merge) {
    for (size_t i = 0; i < merge->count; i++) {
        Py_DECREF(merge->sources[i].iterator);
        Py_XDECREF(merge->sources[i].capsule);
    }
    Py_XDECREF(merge->loss);
    PyMem_Free(merge->sources);
    PyMem_Free(merge->heap);
}

static inline nanoseconds time_of(const struct stream_class *stream, uint64_t clock) {
    nanoseconds cycles = (nanoseconds)clock + stream->origin_cycles;
    nanoseconds origin = (nanoseconds)stream->origin_seconds * GIGAHERTZ;
    if (stream->frequency == GIGAHERTZ)
        return origin + cycles;
    return stream->frequency ? origin + cycles * GIGAHERTZ / stream->frequency : NO_TIME;
}

static enum merged advance(struct merge *merge, struct source *source) {
    if (source->run)
        source->entry++;
    while (!source->run || source->entry == source->run->entries + source->run->count) {
        source->run = NULL, source->end = NULL;
        Py_CLEAR(source->capsule);
        PyObject *item = PyIter_Next(source->iterator);
        if (!item)
            return PyErr_Occurred() ? MERGED_ERROR : MERGED_END;
        if (!(source->run = run_of(item))) {
            Py_XDECREF(merge->loss);
            merge->loss = item;
            return MERGED_LOSS;
        }
        source->capsule = item;
        source->entry = source->run->entries;
        if (source->run->stream->frequency == GIGAHERTZ)
            source->end = source->entry + source->run->count;
    }
    source->time = time_of(source->run->stream, source->entry->clock);
    return MERGED_EVENT;
}

static inline bool precedes(const struct source *a, const struct source *b) {
    return a->time < b->time || (a->time == b->time && a < b);
}

void merge_reorder(struct merge *merge) {
    struct source **heap = merge->heap, *moved = heap[0];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < merge->heap_size; at = child) {
        if (child + 1 < merge->heap_size && precedes(heap[child + 1], heap[child]))
            child++;
        if (precedes(moved, heap[child]))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
}

static void push(struct merge *merge, struct source *source) {
    size_t at = merge->heap_size++;
    for (; at && precedes(source, merge->heap[(at - 1) / 2]); at = (at - 1) / 2)
        merge->heap[at] = merge->heap[(at - 1) / 2];
    merge->heap[at] = source;
}

enum merged merge_step(struct merge *merge, const struct source **next) {
    for (; merge->started < merge->count; merge->started++) {
        enum merged found = advance(merge, &merge->sources[merge->started]);
        if (found == MERGED_EVENT)
            push(merge, &merge->sources[merge->started]);
        else if (found != MERGED_END)
            return found;
    }
    if (merge->top_was_taken) {
        enum merged found = advance(merge, merge->heap[0]);
        if (found == MERGED_END)
            merge->heap[0] = merge->heap[--merge->heap_size];
        else if (found != MERGED_EVENT)
            return found;
        merge_reorder(merge);
    }
    merge->top_was_taken = merge->heap_size;
    *next = merge->heap_size ? merge->heap[0] : NULL;
    return *next ? MERGED_EVENT : MERGED_END;
}
