#include "news.h"

#include "cpu/cpu.h"
#include "drain.h"
#include "output/binaries.h"
#include "perf/rings.h"
#include "tracing/streams.h"

void news_write(void) {
    drain_all_events();
    rings_drain();
    cpu_refresh();
    streams_flush();
    binaries_save_unreachable();
}
