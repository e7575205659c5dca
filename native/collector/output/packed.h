/* Writes an event's columns of numbers in as few bits as they need. */
#pragma once

#include "base/support.h"

struct packed_column {
    const void *values;
    uint32_t count;
    uint8_t width;
    /* How many columns back its keys are, up to 3. A row is like the last one with the same key. */
    uint8_t keys_back;
    bool is_of_paths; /* a value of 32 bits tends to come after the same one as before */
};

#define PACKED(array, rows, ...) \
    {.values = array, .count = rows, .width = sizeof *(array), __VA_ARGS__}

/* Puts the fields that PACKED_FIELDS declares. */
void put_packed(const struct packed_column *columns, size_t count);
