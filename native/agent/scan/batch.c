#include "batch.h"

#define GROUPS 1024

ALWAYS_INLINE size_t group_of(uintptr_t pointer) {
    return (pointer >> REGION_BITS) % GROUPS;
}

const uintptr_t *batch_group(const struct batch *batch) {
    uint32_t next[GROUPS + 1] = {0};
    const uintptr_t *pointers = batch->pointers, *end = pointers + batch->count;
    uintptr_t *grouped = batch->pointers + batch->capacity;
    for (const uintptr_t *at = pointers; at < end; at++)
        next[group_of(*at) + 1]++;
    for (size_t group = 1; group < GROUPS; group++)
        next[group] += next[group - 1];
    for (const uintptr_t *at = pointers; at < end; at++)
        grouped[next[group_of(*at)]++] = *at;
    return grouped;
}
