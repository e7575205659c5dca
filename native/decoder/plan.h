/* A decode plan: a table of nodes, one for each field, built by forktail/ctf/plan.py.
 *
 * Loading checks every index, size and depth, so the decoder can follow a plan without checks of
 * its own. A loaded plan never changes, and any number of streams may share it. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdint.h>

#define MAX_DEPTH 100

enum kind {
    KIND_INTEGER,
    KIND_ENUM,
    KIND_FLOAT,
    KIND_STRING,
    KIND_STRUCT,
    KIND_VARIANT,
    KIND_ARRAY,
    KIND_TEXT,    /* an array of characters */
    KIND_NUMBERS, /* an array of whole-byte integers with nothing between them */
    KIND_COUNT,
};

enum { FLAG_SIGNED = 1, FLAG_BIG_ENDIAN = 2 };

/* The roles that the decoder acts on. It reports all others without knowing what they mean. */
enum { ROLE_NONE, ROLE_EVENT_ID, ROLE_CLOCK };

/* A signed value is offset by 2^63, so that one unsigned comparison serves both kinds. */
struct range {
    uint64_t low, high;
};

struct branch {
    const struct node *node; /* a member, an option or the element */
    PyObject *name;          /* of the member or the enum's label; borrowed from `source` */
    struct range range;      /* the values that select the option or the label */
};

struct node {
    unsigned kind, flags, role, bits, depth;
    unsigned store; /* the register that keeps this integer; nothing reads register 0 */
    unsigned load;  /* the register with the length or the tag; 0 for a fixed length */
    uint64_t alignment, min_bits, length;
    size_t branch_count;
    struct branch *branches;
};

struct plan {
    PyObject *source;
    struct node *nodes;
    size_t node_count, register_count;
};

/* Returns -1 with an exception set. The plan needs `plan_deinit` either way. */
int plan_init(struct plan *plan, PyObject *nodes);
void plan_deinit(struct plan *plan);

/* Finds the struct node at `index`; None gives NULL. Returns -1 with an exception set. */
int plan_scope(const struct plan *plan, PyObject *index, const struct node **scope);
