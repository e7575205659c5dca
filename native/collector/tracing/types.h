/* The kinds of event that programs have described, and the metadata that declares them. */
#pragma once

#include "base/support.h"
#include "description.h"

/* An event has a further field if it was cut, and one if it has a stack. */
enum { VARIANT_CUT = 1, VARIANT_STACK = 2, VARIANT_END = 4, VARIANTS };

struct type {
    struct description description;
    char *text;
    uint64_t *constants;
    uint16_t ids[VARIANTS]; /* in the metadata; 0 until first needed */
    bool is_told_absent;
};

/* The same description always gives the same type. NULL if it is malformed. */
struct type *type_for(const char *text, const uint64_t *constants, size_t constant_count);

/* Returns 0 if there are too many. */
uint16_t type_declare(struct type *type, unsigned variant);

ALWAYS_INLINE uint16_t type_id(struct type *type, unsigned variant) {
    return likely(type->ids[variant]) ? type->ids[variant] : type_declare(type, variant);
}

/* Writes the metadata, if it lacks any id that has been given out. Returns whether it has all. */
bool types_publish(const uint8_t uuid[16]);
