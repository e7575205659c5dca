/* The leak scan of a process that is to run on. The collector has stopped its threads, and lets
 * them go as soon as there is a copy of the process, in which the scan then runs. Where a copy
 * would not be a true one, or cannot be made, they wait for the whole scan.
 *
 * Shared memory goes on changing. If there is too much to save quickly and a block seems lost, the
 * outcome is CAUSE_BUSY_IN_ALLOCATOR, which asks for another scan with `saves_all`.
 *
 * The copy is a child that sends no signal, so the program's waits and handlers never see it. */
#pragma once

#include "door.h"
#include "world/world.h"

/* The outcome goes to the segment's `live_scan` fields, unless this returns a cause. */
enum cause live_scan(struct door_call *call, const struct world *world, const void *payload);

/* Returns whether a copy is left. `by_force` ends it and waits. */
bool live_scan_reap(bool by_force);
