#include "fields.h"

#include <stdio.h>
#include <string.h>

#include "chunks.h"
#include "utf8.h"

uint8_t *text_copy(uint8_t *out, const uint8_t *shared, size_t size) {
    static uint8_t text[MAX_EVENT_RUN_BYTES];
    memcpy(text, shared, size = MIN(size, sizeof text));
    for (size_t at = 0, length; at < size && text[at];) {
        if (text[at] < 0x80) {
            *out++ = text[at++];
        } else if ((length = utf8_length(text + at, size - at))) {
            out = mempcpy(out, text + at, length);
            at += length;
        } else {
            out += sprintf((char *)out, "\\x%02x", text[at++]);
        }
    }
    *out = 0;
    return out + 1;
}

/* An array of a fixed count that was cut is filled up with zeros. */
static uint8_t *items_copy(uint8_t *out, const uint8_t *items, uint16_t count,
                           const struct field *field) {
    if (!field->is_fixed)
        out = mempcpy(out, &count, sizeof count);
    size_t size = (field->is_fixed ? field->fixed_count : count) * field->size;
    size_t given = MIN((size_t)count * field->size, size);
    if (field->is_swapped)
        for (size_t at = 0; at < given; at++)
            out[at] = items[at ^ (field->size - 1)];
    else
        memcpy(out, items, given);
    memset(out + given, 0, size - given);
    return out + size;
}

uint8_t *fields_copy(uint8_t *out, struct cursor *in, const struct description *description) {
    for (size_t i = 0; i < description->field_count; i++) {
        const struct field *field = &description->fields[i];
        uint16_t count = field->is_run ? cursor_unsigned(in, sizeof count) : 1;
        const uint8_t *bytes = cursor_take(in, count * field->size);
        if (!bytes)
            break;
        if (field->is_hidden)
            continue;
        out = field->type == 's' ? text_copy(out, bytes, count)
              : field->is_run    ? items_copy(out, bytes, count, field)
                                 : mempcpy(out, bytes, field->size);
    }
    return out;
}
