/* DWARF register numbers, from the Arm 64-bit DWARF ABI. */
#pragma once

#define REGISTER_FP 29
#define REGISTER_RA 30
#define REGISTER_SP 31
#define REGISTER_COUNT 32
/* x19 to x29 survive a call. */
#define REGISTERS_PRESERVED 0x3ff80000u

#define CODE_MODE_BIT 0u
#define FRAMES_BY_EHABI 0
