/* Reads the values that scanning only steps over. The rules of walk.h hold. */
#pragma once

#include "buffer.h"
#include "walk.h"

double read_float(struct decoder *decoder, const struct node *node);

/* A string or a text, in UTF-8 and without its NUL. It lasts until `scratch` is next used. */
struct span read_text(struct decoder *decoder, const struct node *node, struct buffer *scratch);

/* A blob, or an array of KIND_NUMBERS as it is stored. */
struct span read_raw(struct decoder *decoder, const struct node *node);

/* The label after `previous` (NULL for the first) that an enum or a bit map gives `value`. */
const struct branch *next_label(const struct node *node, uint64_t value,
                                const struct branch *previous);
