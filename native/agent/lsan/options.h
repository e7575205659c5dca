/* LeakSanitizer's options, as in LSAN_OPTIONS. Safe anywhere. */
#pragma once

#include "compiler.h"

/* If `options` has `suppressions=FILE`, replaces `path` with the last such FILE. */
void options_find_suppressions(const char *options, char *path, size_t size);
