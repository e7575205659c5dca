/* DWARF register numbers, from the x86-64 psABI. */
#pragma once

#define REGISTER_FP 6
#define REGISTER_SP 7
#define REGISTER_RA 16
#define REGISTER_COUNT 17
/* rbx, rbp and r12 to r15 survive a call. */
#define REGISTERS_PRESERVED 0xf048u

/* The bit of a code address that says which instruction set is there. */
#define CODE_MODE_BIT 0u
/* Whether frames are described as in Arm's EHABI, and not by `.eh_frame`. */
#define FRAMES_BY_EHABI 0
