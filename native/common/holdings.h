/* The records that say what keeps a scan's reachable blocks alive. */
#pragma once

#include "segment.h"

#define HOLDINGS_PER_RECORD 512

/* The names are part of the recording's format. */
#define HOLDER_KINDS(X)       \
    X(GLOBAL, "global")       \
    X(TLS, "tls")             \
    X(STACK, "stack")         \
    X(MAPPING, "mapping")     \
    X(INHERITED, "inherited") \
    X(KERNEL, "kernel")

enum holder_kind {
#define X(name, text) HOLDER_##name,
    HOLDER_KINDS(X)
#undef X
        HOLDER_KIND_COUNT
};

/* `first` and `last` are the ends of a run of variables, or twice a frame or a mapping's site. They
 * are 0 where nothing is known but the kind. */
struct holder_root {
    uint64_t first, last;
    uint32_t kind;
    int32_t tid;
};

/* The blocks of one site that the same roots lead to. */
struct holding {
    uint64_t bytes;
    uint32_t blocks;
    uint32_t site;
    uint32_t nearest, low, high; /* roots: the nearest, the first and the last that lead to them */
    uint32_t via;                /* the row before it on the shortest chain, plus 1; or 0 */
};

/* Roots and rows are numbered through all the records of a scan. */
struct holders_record {
    struct record header;
    uint32_t scan;
    uint32_t cause; /* why they are not known */
    uint32_t total; /* of the scan's roots and rows */
    uint16_t root_count, row_count;
    struct holder_root roots[]; /* and then the rows */
};

LAID_OUT(holders_record, roots[1], 48);
LAID_OUT(holding, via, 28);
