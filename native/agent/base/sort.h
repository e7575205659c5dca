#pragma once

#include "compiler.h"

/* In place, without recursion, and quick if they are in order already. */
void sort_words(uintptr_t *items, size_t count);
