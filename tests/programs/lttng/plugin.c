/* A library with call sites and a copy of the provider. */
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "lttng/shop.h"

void fire(int i) {
    lttng_ust_tracepoint(shop, tick, i);
}
