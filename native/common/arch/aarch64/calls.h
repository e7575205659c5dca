/* System calls in the registers of aarch64. The names are explained in ../x86_64/calls.h. */
#pragma once

/* A jump would need a register, so the finisher returns through a signal frame above its job: the
 * kernel's struct rt_sigframe, with only the record of the FP registers. These are in words. */
#define FRAME_STACK_MODE 19
#define FRAME_MASK 21
#define FRAME_REGISTERS 39
#define FRAME_RECORD 74
#define FRAME_WORDS 142

#ifndef __ASSEMBLER__
#include <elf.h>
#include <sys/user.h>

#include "registers.h"
#include "tracee.h"

#define CALLS_ARE_CERTAIN 0
#define CALLS_SP_TO_PC 1
#define CALLS_INSTRUCTION_BYTES 4
#define INSTRUCTION_SVC 0xd4000001

#define calls_get_registers(tid, r) \
    tracee_registers(PTRACE_GETREGSET, tid, NT_PRSTATUS, r, sizeof *(r))
#define calls_set_registers(tid, r) \
    tracee_registers(PTRACE_SETREGSET, tid, NT_PRSTATUS, r, sizeof *(r))

bool calls_read(struct call *call, const struct user_regs_struct *registers);
void calls_put(const struct call *call, struct user_regs_struct *registers, bool again);

#define calls_bytes_above_job(call) (FRAME_WORDS * sizeof(uint64_t))
bool calls_write_above_job(const struct call *call, const struct user_regs_struct *registers);
bool calls_stack_reaches(const struct call *call, const struct user_regs_struct *registers,
                         uintptr_t address);
#endif
