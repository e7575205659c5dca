/* The registers along a path through some code, in terms of what they held at its start. */
#pragma once

#include "effect.h"

enum value_kind {
    VALUE_UNKNOWN,
    VALUE_CONSTANT, /* offset */
    VALUE_SUM,      /* base + offset */
    VALUE_LOADED,   /* the word that was at base + offset */
};

struct value {
    unsigned kind : 2;
    unsigned base : 4;
    signed offset : 26;
};

struct values {
    struct value of[16];
    struct value saved_at[16]; /* where the path has put each register's first value */
};

static inline bool value_equal(struct value a, struct value b) {
    return a.kind == b.kind && a.base == b.base && a.offset == b.offset;
}

static inline bool value_is_original(struct value value) {
    return value.kind == VALUE_SUM && !value.offset;
}

void values_init(struct values *values);
void values_forget(struct values *values, unsigned registers);

/* For any effect but those that only steer: a jump, a call and IT. */
void values_apply(struct values *values, const struct effect *effect, struct ehabi_image *image);

/* The row for the path's start, given that it has now returned to `target`. */
bool values_row_at_start(const struct values *values, struct value target, struct cfi_row *row);

/* The row for where the path is now, counted from `base`, given that it began with the function. */
bool values_row_at_end(const struct values *values, unsigned base, struct cfi_row *row);
