/* To get huge pages, some programs put a copy of their code in its place, in memory that belongs to
 * no binary. It is still that binary's code. */
#pragma once

#include "objects.h"

/* Whether the memory from `*start` to `*end` holds code of `object`, as loaded with `bias`. If so,
 * it narrows them to that part. */
bool remapped_holds(pid_t pid, const struct object *object, uint64_t bias, uint64_t *start,
                    uint64_t *end);

/* The bias of a file, going by any one of its mappings. */
uint64_t remapped_bias(const struct object *object, const struct mapped_file *mapped, bool is_code);
