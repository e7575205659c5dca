/* Beginning and ending the recording of a running process. Only for calls through the door. */
#pragma once

#include "door.h"
#include "world/world.h"

enum cause attach(struct door_call *call, const struct world *world, const void *payload);

/* Puts back all that an attach changed. The agent stays, since a thread may be in its code. */
enum cause hook_again(struct door_call *call, const struct world *world);
enum cause detach(void);
