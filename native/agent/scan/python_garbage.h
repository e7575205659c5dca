/* Which of a Python process's unreached blocks are no leaks.
 *
 * Immortal objects are not, and nor is cyclic garbage, which the next collection would free. A
 * container is leaked if it has more references than the unreached blocks have pointers to it. Any
 * other block is leaked if they have none. A container that no leaked block leads to is garbage.
 * A word that only looks like a reference can thus hide a leak, but cannot invent one.
 *
 * Call only inside memory_guarded, and only if `marker->interpreter` is set. */
#pragma once

#include "marker.h"

/* Call once the roots have been scanned. */
enum cause python_garbage_spare(struct marker *marker);

/* Call before the lost blocks are told from the indirect ones. Of a leaked cycle, the container
 * with a reference too many is then the one that is lost, wherever it lies. */
enum cause python_garbage_choose_lost(struct marker *marker);
