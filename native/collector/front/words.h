/* Text for the front: lists of it, and what it says to the user. */
#pragma once

#include <unistd.h>

#include "base/support.h"

struct words {
    char **items; /* ends with NULL, once there is one */
    size_t count, capacity;
};

void words_add(struct words *words, const char *word);

/* What follows `prefix` in `text`, or NULL. */
const char *after_prefix(const char *text, const char *prefix);

/* One line on stderr. */
void say(const char *text);

/* Says why nothing can be recorded, and exits. */
#define REFUSE(...) (say(formatted(__VA_ARGS__)), _exit(STATUS_CANNOT_RECORD))
