/* Fires each of four rows as rows:t00 to rows:t99, so that one run can try a hundred filters. */
#include <fenv.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>

enum state { IDLE, BUSY = 5, GONE = -1 };

static const struct row {
    int small; /* the last does not fit its field */
    uint64_t big;
    int status;
    double ratio;
    float single;
    const char *path, *other;
    int16_t items[4];
    unsigned count;
    enum state state;
} rows[] = {
    {-1, UINT64_MAX, 200, 0.5, -2.5f, "/index.html", "/index.html", {1, -2, 3}, 3, IDLE},
    {127, 1ull << 63, 404, -0.0, 0.1f, "/a*b", "xyz", {7}, 1, BUSY},
    {-128, (1ull << 53) + 1, 500, NAN, INFINITY, NULL, "\0", {9}, 0, GONE},
    {256, 6, 503, 1e300, 1e-40f, "a;b,%41\\ \xc3\xa9", "abab.log", {4, 5, 6, 7}, 4, BUSY},
};

/* clang-format off */
#define TEN(t) X(t##0) X(t##1) X(t##2) X(t##3) X(t##4) X(t##5) X(t##6) X(t##7) X(t##8) X(t##9)
#define NAMES TEN(t0) TEN(t1) TEN(t2) TEN(t3) TEN(t4) TEN(t5) TEN(t6) TEN(t7) TEN(t8) TEN(t9)
/* clang-format on */

#ifdef WITH_LTTNG
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "rows.h"
#define X(name) lttng_ust_tracepoint(rows, name, it);
#else
#include <forktail.h>
#define X(name)                                                                                \
    FORKTAIL_EVENT(rows, name, FT_U8(id, it - rows), FT_STR(path, it->path),                   \
                   FT_ARRAY(items, I16, it->items, it->count), FT_I8(small, it->small),        \
                   FT_U64(big, it->big), FT_I32(status, it->status), FT_F64(ratio, it->ratio), \
                   FT_F32(single, it->single), FT_STRN(start, it->other, 2),                   \
                   FT_STR(other, it->other), FT_ENUM(state, it->state, IDLE, BUSY, GONE));
#endif

int main(void) {
    feclearexcept(FE_ALL_EXCEPT);
    for (const struct row *it = rows; it < rows + 4; it++) {
        NAMES
    }
    return fetestexcept(FE_ALL_EXCEPT) != 0;
}
