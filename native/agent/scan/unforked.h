/* Memory that the program keeps from its children, as V8 does its heap, may hold pointers. So it
 * is let into the copy that a live scan makes. Call with the other threads stopped. */
#pragma once

#include "door.h"

/* Returns false, with nothing changed, if that cannot be done and undone. */
bool unforked_lift(const struct unforked *mappings, size_t count);
void unforked_restore(const struct unforked *mappings, size_t count);
