/* DWARF register numbers, from the i386 psABI. */
#pragma once

#define REGISTER_SP 4
#define REGISTER_FP 5
#define REGISTER_RA 8
#define REGISTER_COUNT 9
/* ebx, ebp, esi and edi survive a call. */
#define REGISTERS_PRESERVED 0xe8u

#define CODE_MODE_BIT 0u
#define FRAMES_BY_EHABI 0
