/* Strings and memory, without libc: a sanitizer or the program may have replaced its versions.
 * All are safe anywhere. */
#pragma once

#include "compiler.h"

#pragma GCC visibility push(hidden)
void *memcpy(void *to, const void *from, size_t size);
void *memmove(void *to, const void *from, size_t size);
void *memset(void *to, int byte, size_t size);
int memcmp(const void *left, const void *right, size_t size);
size_t strlen(const char *text);
#pragma GCC visibility pop

bool text_equal(const char *left, const char *right);

/* What follows `prefix` in `text`, or NULL if it does not start so. */
const char *text_after(const char *text, const char *prefix);

bool text_contains(const char *text, const char *part);

const char *text_basename(const char *path);

/* Skips blanks, reads a number and moves `*text` past it. */
uint64_t text_number(const char **text, unsigned base);

/* Shell patterns: `*`, `?` and `[...]`. */
bool text_matches(const char *pattern, const char *text);

/* Appends to a fixed buffer, dropping what does not fit. */
struct text {
    char *bytes;
    size_t capacity;
    size_t length;
};

/* Leaves the buffer NUL-terminated. */
void text_add(struct text *text, const char *more);
void text_add_number(struct text *text, uint64_t number);
/* Adds a string and keeps its NUL, as a separator. */
void text_add_field(struct text *text, const char *field);
