/* The agent's side of the door. A call comes at any moment of the thread that it borrows, as a
 * signal would, with every other thread stopped. So it takes no lock and calls nothing of libc's.
 */
#pragma once

#include "door.h"

extern struct door forktail_door;

/* Call last, once the agent is ready. */
void door_init(void);
