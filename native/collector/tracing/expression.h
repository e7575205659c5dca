/* Compiles the text of a --filter, which is `EXPRESSION` or `GLOB if EXPRESSION`. Expressions are
 * those of lttng-event-rule(7), and filter.h has what they become. */
#pragma once

#include "base/support.h"

struct expression {
    const char *text;
    char *glob;   /* empty if none was given */
    char *rule;   /* ends with two NULs, so that it is also a list of rules */
    char **names; /* of the fields that it reads; ends with NULL */
};

/* At a mistake it calls `refuse` with a line that says where, and that must not return. */
struct expression expression_compile(const char *text, void (*refuse)(const char *why));
