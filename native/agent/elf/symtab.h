/* An object's full symbol table, which is in its file and not in memory. One caller at a time.
 */
#pragma once

#include "object.h"

typedef void function_visitor(const char *name, struct range code, void *context);

/* Returns false if the file has no such table, or cannot be read. */
bool symtab_each_function_of(const struct link_map *object, function_visitor *visit, void *context);

static inline bool symtab_each_function(function_visitor *visit, void *context) {
    return symtab_each_function_of(object_first(), visit, context);
}
