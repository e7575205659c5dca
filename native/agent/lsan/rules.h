/* The suppressions that a program has for LeakSanitizer: what `__lsan_default_suppressions`
 * returns, and the file that LSAN_OPTIONS or `__lsan_default_options` names. They go to the
 * collector as text, and the reader of the recording applies them. */
#pragma once

#include "segment.h"

/* Does nothing if every block is reachable. Call at the end of a scan, with the other threads still
 * stopped, and outside memory_guarded. */
void lsan_publish_rules(const struct site_verdicts *sites, size_t count);
