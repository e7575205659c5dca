#include "quote.h"

#include "../common/utf8.h"

#define IS_PLAIN(c) \
    ((c) >= ' ' && (c) <= '~' && (c) != '"' && (c) != '\'' && (c) != '?' && (c) != '\\')
#define FOUR(c) IS_PLAIN(c), IS_PLAIN(c + 1), IS_PLAIN(c + 2), IS_PLAIN(c + 3)
#define SIXTEEN(c) FOUR(c), FOUR(c + 4), FOUR(c + 8), FOUR(c + 12)

static const bool is_plain[256] = {[32] = SIXTEEN(32), SIXTEEN(48), SIXTEEN(64),
                                   SIXTEEN(80),        SIXTEEN(96), SIXTEEN(112)};

size_t plain_prefix(const char *text, size_t length) {
    size_t count = 0;
    while (count < length && is_plain[(unsigned char)text[count]])
        count++;
    return count;
}

void put_quoted(struct buffer *buffer, const char *text, size_t length, enum quoting quoting) {
    size_t plain = plain_prefix(text, length);
    char *at = buffer_room(buffer, plain + 2);
    if (!at)
        return;
    at = spell_bytes(SPELL(at, "\""), text, plain);
    buffer_end_at(buffer, plain == length ? SPELL(at, "\"") : at);
    if (plain < length) {
        put_escaped(buffer, text + plain, length - plain, quoting);
        PUT(buffer, "\"");
    }
}

static void put_escape(struct buffer *buffer, unsigned char c, enum quoting quoting) {
    static const char special[] = "\"\\\b\f\n\r\t'?\a\033\v", letters[] = "\"\\bfnrt'?aev";
    const char *found = memchr(special, c, quoting == QUOTE_JSON ? 7 : sizeof special - 1);
    if (c >= ' ' && c <= '~' && (!found || quoting == QUOTE_NAME)) {
        put_bytes(buffer, &c, 1);
    } else if (found) {
        put_bytes(buffer, (char[]){'\\', letters[found - special]}, 2);
    } else {
        const char *start = quoting != QUOTE_JSON ? "\\x" : c < 0x80 ? "\\u00" : "\\udc";
        put_bytes(buffer, start, strlen(start));
        put_bytes(buffer, (char[]){"0123456789abcdef"[c >> 4], "0123456789abcdef"[c & 15]}, 2);
    }
}

void put_escaped(struct buffer *buffer, const char *text, size_t length, enum quoting quoting) {
    for (size_t count; length; text += count, length -= count) {
        const unsigned char *bytes = (const unsigned char *)text;
        if ((count = plain_prefix(text, length))) {
            put_bytes(buffer, text, count);
        } else if (!(count = utf8_length(bytes, length))) {
            put_escape(buffer, bytes[0], quoting);
            count = 1;
        } else if (bytes[0] == 0xc2 && bytes[1] < 0xa0) { /* the second set of control codes */
            PUT(buffer, "\\u00");
            put_digits(buffer, bytes[1], 4, 2);
        } else {
            put_bytes(buffer, text, count);
        }
    }
}
