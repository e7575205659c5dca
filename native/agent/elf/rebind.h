/* Hooks a library's function without exporting its name.
 *
 * Exporting `mallocx` or `operator new` would change programs that test for them, or that load
 * their own later. So the definition's symbol is pointed at the hook, which catches every binding
 * still to come, and the bindings already made are rewritten.
 *
 * One caller at a time. */
#pragma once

#include "object.h"

struct rebinding {
    const char *name;
    void *hook;
    struct definition definition;
    void *real;
};

/* Changes all of the symbols or, returning false, none. */
bool rebind_symbols(const struct rebinding *list, size_t count);

/* Rewrites the references of every loaded object. Returns false if one was out of reach. */
bool rebind_references(const struct rebinding *list, size_t count);

/* Both of those, for definitions in any object, even one that was loaded late. */
bool rebind_everywhere(const struct rebinding *list, size_t count);

/* Leads one object's own calls of `name` to `hook`. Unless `real` is NULL, it is first set to what
 * they led to. */
bool rebind_import(const struct link_map *object, const char *name, void *hook, void **real);

/* Makes the loader call `resolver`, as that of an ifunc, whenever another object binds to a
 * function or dlsym looks it up. The resolver must return `real`. Only for glibc. */
bool rebind_through_resolver(struct definition definition, void *real, void *(*resolver)(void));

/* For an agent that came late, during a call through the door: leads each function that it exports
 * for the sake of processes, mappings and tracepoints to its own, and back again. */
bool rebind_exports(void);
void rebind_exports_back(void);

/* The function that one of those hooks stands for; any other address as it is. Safe anywhere. */
void *rebind_original(void *address);
