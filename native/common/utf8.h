/* UTF-8, by the table of well-formed sequences in RFC 3629. No state: safe anywhere. */
#pragma once

#include <stddef.h>

/* The length of the well-formed sequence of several bytes at `text`, or 0. */
static inline size_t utf8_length(const unsigned char *text, size_t room) {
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
