/* The first pass over a packet: finds its events, and decides which can be believed.
 *
 * The result is a run: events of one packet that are known to decode, in time order. Outputs read
 * only runs, so none has to deal with damage or take back half an event. */
#pragma once

#include "walk.h"

struct entry {
    uint64_t start, clock;
    const struct event_class *class;
    uint64_t body; /* the end of its header, or 0 if that has to be read again */
};

struct run {
    PyObject *owners; /* keeps the plan, the bytes and the next three alive */
    PyObject *trace, *file;
    struct span extra; /* what the output asked to have at hand */
    const struct plan *plan;
    const struct stream_class *stream;
    struct cursor events, packet_context;
    PyObject *cache;    /* whatever the output made of the packet's context */
    struct span cached; /* its bytes, if it is a bytearray */
    struct entry *entries;
    size_t count;
    uint64_t registers[];
};

/* _decoder.pyi describes these two. */
PyObject *read_head(PyObject *module, PyObject *args);
PyObject *scan(PyObject *module, PyObject *args);

/* NULL, with no exception, for any other object. */
struct run *run_of(PyObject *capsule);

/* Takes over `array`, a bytearray or NULL, as the cache. */
bool run_cache_bytes(struct run *run, PyObject *array);

/* Readies `decoder`, which began as zeros and has met no fault, for what follows the event's
 * header, or for the packet's context. */
void run_open_event(struct run *run, const struct entry *entry, struct decoder *decoder);
void run_open_packet(struct run *run, struct decoder *decoder);

/* Raises SystemError if an output has met a fault after all. */
bool run_close(const struct decoder *decoder);
