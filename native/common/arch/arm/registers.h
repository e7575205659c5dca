/* DWARF register numbers, from the Arm 32-bit DWARF ABI. The pc is kept apart. */
#pragma once

/* Each instruction set has a frame pointer of its own. The agent's fast walk follows that of the
 * set that it is built in, and its full one follows both. */
#ifdef __thumb__
#define REGISTER_FP 7
#else
#define REGISTER_FP 11
#endif
#define REGISTER_SP 13
#define REGISTER_RA 14
#define REGISTER_COUNT 15
/* r4 to r11 survive a call. */
#define REGISTERS_PRESERVED 0xff0u

#define CODE_MODE_BIT 1u /* set for Thumb */
#define FRAMES_BY_EHABI 1

/* What the other architectures call the registers that ptrace gives. */
#define user_regs_struct user_regs
