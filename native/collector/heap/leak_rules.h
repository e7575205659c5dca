/* What a reader needs to apply LeakSanitizer's suppressions. Each text and each name is written
 * once for the whole recording, however many processes have it. */
#pragma once

#include "segment.h"

/* `record` is in shared memory, and has `size` bytes. */
void leak_rules_write(uint32_t image, const struct rules_record *record, uint32_t size);

/* The loader's name for a file, which is often a link to it, and is what such rules match. */
void leak_rules_name_binary(uint32_t binary, const char *name);
