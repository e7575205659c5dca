/* What the collector needs of 32-bit ARM. The names are explained in ../x86_64/machine.h. */
#pragma once

#include <elf.h>
#include <sys/syscall.h>
#include <sys/user.h>

#include "base/support.h"
#include "cfi.h"

#define MACHINE_ABI ABI_ARM
#define MACHINE_ELF EM_ARM
#define MACHINE_CALL_PUSHES 0
#define MACHINE_SAVED_REGISTERS 11

/* All three of the kernel's layouts are r0 to r14 and the pc. */
#define MACHINE_PERF_MASK 0xffffull
#define MACHINE_PERF_ORDER {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}
#define MACHINE_PTRACE_ORDER MACHINE_PERF_ORDER
#define MACHINE_SIGNAL_ORDER MACHINE_PERF_ORDER
#define MACHINE_SYSCALL_ARGUMENTS {0, 1, 2, 3, 4, 5}

static inline uintptr_t machine_code_address(uintptr_t return_address) {
    return return_address;
}

/* A few bytes say nothing without the instruction set. */
#define machine_ends_with_call(code) false
