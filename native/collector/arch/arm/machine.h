/* What the collector needs of 32-bit ARM. The names are explained in ../x86_64/machine.h. */
#pragma once

#include <elf.h>
#include <errno.h>
#include <sys/syscall.h>
#include <sys/user.h>

#include "cfi.h"
#include "support.h"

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

/* A few bytes say nothing without the instruction set, so ehabi_frames.h stands in for these. */
#define MACHINE_SIGNAL_OFFSET 0
#define machine_is_signal_return(code) false
#define machine_ends_with_call(code) false
#define machine_bytes_before_frame(code) (-1)
#define machine_locals_size(code, size) 0

static inline bool machine_restart_syscall(pid_t tid, struct user_regs *registers) {
    enum { NUMBER = 7, PC = 15, STATUS, FIRST_ARGUMENT, STATUS_THUMB = 0x20 };
    unsigned long *saved = registers->uregs;
    size_t size = saved[STATUS] & STATUS_THUMB ? 2 : 4;
    uint32_t last = 0;
    /* An interrupt, unlike a call, leaves -1 as the first argument. */
    if ((long)saved[0] != -EINTR || saved[NUMBER] == SYS_close ||
        (long)saved[FIRST_ARGUMENT] == -1 || !read_memory(tid, saved[PC] - size, &last, size) ||
        last != (size == 2 ? 0xdf00 : 0xef000000))
        return false;
    saved[0] = saved[FIRST_ARGUMENT];
    saved[PC] -= size;
    return true;
}
