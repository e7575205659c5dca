/* Looks an address up in the block table of a running agent, from outside. */
#pragma once

#include "cpu/locks.h"
#include "segments/log.h"

/* Fills in `place` if a live block has the address. The memory is read through `tid`. */
void blocks_locate(const struct log *log, pid_t tid, uint64_t address, struct heap_place *place);
