/* A decode plan: a table of nodes, one for each field, built by forktail/ctf/plan.py.
 *
 * Loading checks every index, size and depth, so the decoder can follow a plan without checks of
 * its own. A loaded plan never changes, and any number of streams may share it. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdbool.h>
#include <stdint.h>

#define MAX_DEPTH 100
#define GIGAHERTZ 1000000000

/* As in nodes.py. The kinds up to KIND_BOOLEAN are read as integers. */
enum kind {
    KIND_INTEGER,
    KIND_ENUM,
    KIND_BIT_MAP,
    KIND_BOOLEAN,
    KIND_FLOAT,
    KIND_STRING,
    KIND_TEXT, /* a string in an array of bytes */
    KIND_BLOB,
    KIND_ARRAY,
    KIND_NUMBERS, /* an array of whole-byte integers with nothing between them */
    KIND_STRUCT,
    KIND_VARIANT,
    KIND_OPTIONAL,
    KIND_SKIP, /* `min_bits` bits of fields that nothing refers to; only among a struct's steps */
    KIND_COUNT,
};

enum {
    FLAG_SIGNED = 1,
    FLAG_BIG_ENDIAN = 2,
    FLAG_REVERSED = 4, /* its bit order is not the usual one for its byte order */
    FLAG_VARIABLE = 8, /* LEB128 */
    FLAG_FIXED = 16,   /* it takes exactly `min_bits`, and any content is valid */
};

/* Bit numbers, as in model.py. */
enum role {
    ROLE_EVENT_ID,
    ROLE_CLOCK,
    ROLE_UUID,
    ROLE_CHECKSUM,
    ROLE_STREAM_CLASS,
    ROLE_COUNT = 12,
};

struct name {
    PyObject *object; /* borrowed from the plan's source */
    PyObject *utf8;
    const char *bytes;
    size_t length;
    bool brief; /* it needs no escape in any format, and all of it is in `start` */
    char start[32];
};

/* A member, an element, an option or a label. Options and labels are sorted by range, and two
 * ranges are either equal or apart. A signed value is offset by 2^63, so that one unsigned
 * comparison serves both kinds. For a bit map's flag, `low` is a mask. */
struct branch {
    const struct node *node;
    uint64_t low, high;
    struct name name;
};

struct node {
    unsigned kind, flags, roles, bits;
    unsigned detail; /* an integer's base, a float's exponent bits, a string's bytes a code unit */
    unsigned store;  /* the register that keeps this integer; nothing reads register 0 */
    unsigned load;   /* the register with the length or the tag; 0 for a fixed length */
    unsigned depth;
    uint64_t alignment, min_bits, length;
    /* For a little-endian number with no role and nothing unusual: its bits, and its sign bit. */
    uint64_t mask, sign;
    size_t branch_count, step_count;
    struct branch *branches;
    const struct node **steps; /* the shortest way over a struct's members */
};

struct event_class {
    uint64_t id;
    const struct node *context, *payload; /* any scope may be NULL */
    size_t number;                        /* counts through all the plan's streams */
    struct name name;
};

/* The usual form of an event header: an id up to `highest`, then a timestamp, and nothing that a
 * later field needs. `id_bits` is 0 if there is no such form. */
struct shortcut {
    unsigned id_bits, time_at, time_bits;
    int big_endian;
    uint64_t highest;
    /* These follow from the rest, and from the header. */
    uint64_t alignment, id_mask, time_mask;
    bool is_one_word; /* little-endian, aligned to a byte, and of at most 64 bits */
};

struct stream_class {
    uint64_t id, default_event;
    const struct node *packet_context, *header, *context;
    struct shortcut shortcut;
    uint64_t frequency; /* 0 with no clock */
    int64_t origin_seconds;
    uint64_t origin_cycles;
    size_t event_count;
    struct event_class *events; /* sorted by id */
    size_t route_count;
    struct route *routes; /* by id; see route.h */
};

struct plan {
    PyObject *source;
    struct node *nodes;
    struct stream_class *streams; /* sorted by id */
    const struct node *packet_header;
    size_t node_count, stream_count, event_count, register_count;
    /* The registers from this one on are cleared for each event, since it may leave one unset. */
    size_t first_cleared;
};

/* Makes a capsule from a `PlanSource` of _decoder.pyi. */
PyObject *plan_load(PyObject *source);

/* NULL, with an exception set, for any other object. */
const struct plan *plan_of(PyObject *capsule);
