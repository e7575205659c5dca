/* The second look, for blocks that are about to be called lost. A pointer may have a tag in its
 * high bits, be unaligned, point just past an empty array, or lie in memory that the program has
 * protected.
 *
 * Such a word is more often chance than a plain pointer is, so its block is only `possible`. An
 * empty array is `reachable`. Call inside memory_guarded, when all that plain pointers lead to is
 * marked. */
#pragma once

#include "roots.h"

/* It fails if a block is still lost and some roots could not be read. */
enum cause disguises_look(const struct roots *roots);
