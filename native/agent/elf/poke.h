/* Writing to code and to read-only tables. At the start of a program the agent does that itself.
 * During a call through the door it only lists the changes, and the collector makes them.
 *
 * One caller at a time, with no other thread running. */
#pragma once

#include "door.h"

/* `call` is to be given the list; NULL ends that. */
void pokes_list_in(struct door_call *call);
bool pokes_are_listed(void);

/* Unless it is listed, the place must be code. `size` is at most that of a poke. */
bool poke(uintptr_t address, const void *bytes, size_t size);
