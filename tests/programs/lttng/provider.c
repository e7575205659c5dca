/* The provider alone, as a library. */
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#include "lttng/shop.h"
