/* The 32-bit processes of a 64-bit collector's own family. Where an architecture has no narrow.c,
 * their stacks end at the first frame, and say so. */
#pragma once

#include "machine.h"

/* The e_machine of their files. */
#ifndef MACHINE_NARROW_ELF
#define MACHINE_NARROW_ELF EM_NONE
#define MACHINE_NARROW_RA 0
#endif
#define WALKS_NARROW (MACHINE_NARROW_ELF != EM_NONE)
