/* Every macro of the header, as both C99 and C++11. Prints how often an argument was evaluated. */
#include <forktail.h>
#include <stdio.h>

enum state { IDLE, BUSY = 7, FAILED = -2 };
#define PAIR(high, low) ((high) * 16 + (low))

static int evaluated;

static int spanned(int only_traced) {
    FORKTAIL_SPAN(app, outer, FT_I32(n, only_traced));
    {
        FORKTAIL_SPAN(app, inner);
        if (only_traced)
            return 1;
    }
    FORKTAIL_EVENT(app, never);
    return 0;
}

int main(void) {
    const unsigned char bytes[] = {0, 0x7f, 0xff};
    const int16_t shorts[] = {-1, 2, -32768};
    const uint64_t longs[] = {UINT64_MAX};
    const double reals[] = {0.5, -2};
    enum state state = FAILED;

    errno = EDOM;
    FORKTAIL_EVENT(app, empty);
    FORKTAIL_EVENT(app, integers, FT_I8(a, INT8_MIN), FT_I16(b, INT16_MIN), FT_I32(c, INT32_MIN),
                   FT_I64(d, INT64_MIN), FT_U8(e, UINT8_MAX), FT_U16(f, UINT16_MAX),
                   FT_U32(g, UINT32_MAX), FT_U64(h, UINT64_MAX));
    FORKTAIL_EVENT(app, others, FT_HEX(wide, 0xfeedfacecafe), FT_HEX32(narrow, 0xbeef),
                   FT_BOOL(yes, 256), FT_BOOLEAN(no, 0), FT_PTR(null, NULL), FT_F32(single, -1.5),
                   FT_F64(twice, 1e100));
    FORKTAIL_EVENT(app, runs, FT_STR(text, "caf\xc3\xa9"), FT_STR(none, ""),
                   FT_STRN(part, "abcdef", 3), FT_BYTES(bytes, bytes, sizeof bytes),
                   FT_ARRAY(shorts, I16, shorts, 3), FT_ARRAY(longs, U64, longs, 1),
                   FT_ARRAY(reals, F64, reals, 2), FT_ARRAY(nothing, I16, shorts, 0),
                   FT_U8(after, 9));
    FORKTAIL_EVENT(app, enums, FT_ENUM(state, state, IDLE, BUSY, FAILED),
                   FT_ENUM(unknown, 3, IDLE, BUSY), FT_ENUM(code, 18, PAIR(1, 2), ',', ';'));
    FORKTAIL_EVENT(app, widest, FT_U8(a, 1), FT_U8(b, 2), FT_U8(c, 3), FT_U8(d, 4), FT_U8(e, 5),
                   FT_U8(f, 6), FT_U8(g, 7), FT_U8(h, 8), FT_U8(i, 9), FT_U8(j, 10), FT_U8(k, 11),
                   FT_U8(l, 12), FT_U8(m, 13), FT_U8(n, 14), FT_U8(o, 15), FT_U8(p, 16));
    FORKTAIL_EVENT(unix, errno, FT_I32(errno, errno));
    FORKTAIL_COUNTER(app, depth, -3);
    FORKTAIL_LOG(debug, log, detail, FT_I32(n, ++evaluated));
    FORKTAIL_LOG(info, log, news, FT_I32(n, ++evaluated));
    FORKTAIL_LOG(warning, log, worry, FT_I32(n, ++evaluated));
    if (spanned(1))
        FORKTAIL_LOG(error, log, failure, FT_I32(n, ++evaluated));
    else
        return 2;
    if (errno != EDOM)
        return 1;
    printf("%d\n", evaluated);
    return 0;
}
