/* What an address has to do with the heap's blocks, live and freed.
 *
 * It reads the agent's tables, and asks the kernel before it reads anything else. So it is safe in
 * a signal handler with a ruined heap, after fork and under threads. */
#pragma once

#include "blocks.h"
#include "errors.h"

/* If the address is in a live block, in a freed one, or just past or before a live one, fills in
 * `place`, `size`, `offset`, `allocated_site` and `freed_site`, as far as they are known. */
bool neighbours_describe(uintptr_t address, struct error_facts *facts);

/* The steps of that. `at_start` leaves out the freed blocks that only contain the address. */
bool neighbours_in_live(uintptr_t address, struct error_facts *facts);
bool neighbours_in_freed(uintptr_t address, bool at_start, struct error_facts *facts);
bool neighbours_near_live(uintptr_t address, struct error_facts *facts);
