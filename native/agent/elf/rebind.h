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

/* Rewrites the start-up objects' references. Returns false if one was out of reach. */
bool rebind_references(const struct rebinding *list, size_t count);
