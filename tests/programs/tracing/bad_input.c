/* Values and names that must leave the trace valid. */
#include <sys/mman.h>

#include "common.h"

int main(void) {
    static char text[10001];
    static uint32_t items[2000];
    const char *null = NULL;
    void *unreadable = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ssize_t failed = -1;
    memset(text, 'x', sizeof text - 1);

    FORKTAIL_EVENT(bad, null, FT_STR(text, null), FT_BYTES(bytes, null, 5));
    FORKTAIL_EVENT(bad, negative, FT_STRN(text, unreadable, failed),
                   FT_BYTES(bytes, unreadable, failed));
    FORKTAIL_EVENT(bad, encoding, FT_STR(text, "a\xff\xc3 \xed\xa0\x80\"\\"));
    FORKTAIL_EVENT(bad, fits, FT_STRN(text, text, 4096));
    FORKTAIL_EVENT(bad, long, FT_STR(text, text), FT_ARRAY(items, U32, items, 2000),
                   FT_I32(after, 7));
#define TEXT(name) FT_STRN(name, text, 4096)
    FORKTAIL_EVENT(bad, huge, TEXT(a), TEXT(b), TEXT(c), TEXT(d), TEXT(e), TEXT(f), TEXT(g),
                   TEXT(h), TEXT(i), TEXT(j));
    memcpy(text + 4094, "\xe2\x82\xac", 4);
    FORKTAIL_EVENT(bad, split, FT_STR(text, text));
    FORKTAIL_EVENT(bad, keywords, FT_I32(struct, 1), FT_I32(event, 2), FT_I32(align, 3),
                   FT_I32(string, 4), FT_I32(u32, 5), FT_I32(_hidden, 6), FT_I32(Bool, 7));
    FORKTAIL_EVENT(bad, names, FT_I32(x, 1), FT_I32(x, 2), FT_I32(, 3), FT_I32(a.b, 4));
    FORKTAIL_EVENT(bad, extremes, FT_ENUM(value, INT64_MIN, INT64_MIN, INT64_MAX, INT64_MAX));
    FORKTAIL_EVENT(bad, twice, FT_I32(value, 1));
    FORKTAIL_EVENT(bad, twice, FT_STR(value, "two"), FT_I32(more, 3));
    FORKTAIL_EVENT(bad, work_end, FT_STR(duration_ns, "not a span's"));
    FORKTAIL_SPAN(bad, work);
}
