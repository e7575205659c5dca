/* Escapes for a trace's strings, which may hold any bytes and must not drive a terminal. */
#pragma once

#include "buffer.h"

enum quoting {
    QUOTE_C,    /* as babeltrace2 does, and \xNN for what is not printable UTF-8 */
    QUOTE_JSON, /* a byte that is not UTF-8 becomes \udcNN, as in Python's surrogateescape */
    QUOTE_NAME, /* for text outside quotes: only what is not printable */
};

/* How many bytes at the start need no escape in any format. */
size_t plain_prefix(const char *text, size_t length);

void put_escaped(struct buffer *buffer, const char *text, size_t length, enum quoting quoting);

void put_quoted(struct buffer *buffer, const char *text, size_t length, enum quoting quoting);

/* For a brief name. A copy of a fixed size is two instructions, and any other is a call. */
static inline char *spell_name(char *at, const struct name *name) {
    memcpy(at, name->start, sizeof name->start);
    return at + name->length;
}

static inline void put_name(struct buffer *buffer, const struct name *name, enum quoting quoting) {
    char *room = name->brief ? buffer_room(buffer, sizeof name->start) : NULL;
    if (room) {
        buffer_end_at(buffer, spell_name(room, name));
    } else {
        put_escaped(buffer, name->bytes, name->length, quoting);
    }
}
