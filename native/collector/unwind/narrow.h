/* The 32-bit processes of a 64-bit collector's own family. Where an architecture has no narrow.c,
 * their stacks end at the first frame, and say so. */
#pragma once

#include "machine.h"
#include "memory.h"
#include "walk.h"

/* The e_machine of their files. The functions below exist only if it is not EM_NONE. */
#ifndef MACHINE_NARROW_ELF
#define MACHINE_NARROW_ELF EM_NONE
#define MACHINE_NARROW_RA 0
#endif
#define WALKS_NARROW (MACHINE_NARROW_ELF != EM_NONE)

/* Renumbers a snapshot's registers for narrow_advance. */
struct registers narrow_registers(const struct snapshot *snapshot);

/* Adds the current frame and moves to its caller, whose return address was at `slot`. Returns
 * false, with the ending set, at the end. */
bool narrow_advance(struct registers *registers, struct stack_memory *memory, struct stack *stack,
                    const struct code_map *map, uintptr_t *slot, bool *guessed);
