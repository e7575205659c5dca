#include "quote.h"

size_t plain_prefix(const char *text, size_t length) {
    size_t count = 0;
    for (; count < length; count++) {
        unsigned char c = text[count];
        if (c < ' ' || c > '~' || c == '"' || c == '\'' || c == '?' || c == '\\')
            break;
    }
    return count;
}

/* The length of the well-formed sequence of several bytes at `text`, or 0. */
static size_t utf8_length(const unsigned char *text, size_t room) {
    unsigned first = text[0];
    size_t length = first >= 0xf0 ? 4 : first >= 0xe0 ? 3 : 2;
    if (first < 0xc2 || first > 0xf4 || length > room)
        return 0;
    /* The second byte's range rules out overlong forms, surrogates and what is past U+10FFFF. */
    unsigned low = first == 0xe0 ? 0xa0 : first == 0xf0 ? 0x90 : 0x80;
    unsigned high = first == 0xed ? 0x9f : first == 0xf4 ? 0x8f : 0xbf;
    for (size_t i = 1; i < length; i++, low = 0x80, high = 0xbf)
        if (text[i] < low || text[i] > high)
            return 0;
    return length;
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
