#include "fields.h"

#include <stdio.h>
#include <string.h>

#include "chunks.h"

/* By the table of well-formed sequences in RFC 3629. Returns 0 if there is none. */
static size_t character_size(const uint8_t *text, size_t left) {
    uint8_t first = text[0];
    size_t size = first >= 0xf0 ? 4 : first >= 0xe0 ? 3 : 2;
    if (first < 0xc2 || first > 0xf4 || size > left)
        return 0;
    uint8_t low = first == 0xe0 ? 0xa0 : first == 0xf0 ? 0x90 : 0x80;
    uint8_t high = first == 0xed ? 0x9f : first == 0xf4 ? 0x8f : 0xbf;
    for (size_t i = 1; i < size; i++, low = 0x80, high = 0xbf)
        if (text[i] < low || text[i] > high)
            return 0;
    return size;
}

uint8_t *text_copy(uint8_t *out, const uint8_t *shared, size_t size) {
    static uint8_t text[MAX_RUN_BYTES];
    memcpy(text, shared, size = MIN(size, sizeof text));
    for (size_t at = 0, length; at < size && text[at];) {
        if (text[at] < 0x80) {
            *out++ = text[at++];
        } else if ((length = character_size(text + at, size - at))) {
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
