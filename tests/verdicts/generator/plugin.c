// The library that generated programs open and close.
#include "runtime.h"

static void *table[2];
static __thread void *cache[2];

static void *allocate(size_t size) {
    char *block = malloc(size);
    *block = 0;
    return block;
}

static void *get(int index) {
    return cache[index];
}

static void set(int index, void *pointer) {
    cache[index] = pointer;
}

const struct plugin exported = {table, allocate, get, set};
