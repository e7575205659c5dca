#include "options.h"

struct options options = {.select_in_agent = true,
                          .follow_fork = true,
                          .follow_exec = true,
                          .use_perf = true,
                          .use_ticks = true,
                          .buffer_bytes = 128 << 20,
                          .frequency = 999,
                          .duration_ns = NEVER,
                          .wait_ns = NEVER};
