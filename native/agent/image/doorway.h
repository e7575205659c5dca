/* What a collector finds in the process, to make a call by. attach/door_keeper.c serves it. */
#pragma once

#include "door.h"

extern struct door forktail_door;

/* Call last, once the agent is ready. */
void door_init(void);
