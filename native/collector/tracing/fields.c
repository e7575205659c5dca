#include "fields.h"

#include <stdio.h>
#include <string.h>

#include "chunks.h"
#include "utf8.h"

uint8_t *text_copy(uint8_t *out, const uint8_t *shared, size_t size) {
    static uint8_t text[MAX_RUN_BYTES];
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

uint8_t *fields_copy(uint8_t *out, struct cursor *in, const struct description *description) {
    for (size_t i = 0; i < description->field_count; i++) {
        const struct field *field = &description->fields[i];
        uint16_t count = field->is_run ? cursor_unsigned(in, sizeof count) : 1;
        const uint8_t *bytes = cursor_take(in, count * field->size);
        if (!bytes)
            break;
        if (field->type == 's') {
            out = text_copy(out, bytes, count);
            continue;
        }
        if (field->is_run)
            out = mempcpy(out, &count, sizeof count);
        out = mempcpy(out, bytes, count * field->size);
    }
    return out;
}
