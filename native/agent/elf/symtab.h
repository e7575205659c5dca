/* An object's full symbol table, which is in its file and not in memory. One caller at a time.
 */
#pragma once

#include "object.h"

struct symtab_function {
    const char *name; /* good only during the visit */
    struct range code;
    bool is_static; /* no other source file can call it by name */
};

typedef void function_visitor(const struct symtab_function *function, void *context);

/* Returns false if the file has no such table, or cannot be read. */
bool symtab_each_function_of(const struct link_map *object, function_visitor *visit, void *context);

/* The same for its variables, but not those in TLS. A stripped file's exported ones are visited. */
typedef void variable_visitor(struct range variable, void *context);
bool symtab_each_variable_of(const struct link_map *object, variable_visitor *visit, void *context);

static inline bool symtab_each_function(function_visitor *visit, void *context) {
    return symtab_each_function_of(object_first(), visit, context);
}
