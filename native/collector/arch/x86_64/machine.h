/* What the collector needs of x86-64, to unwind other processes' stacks. */
#pragma once

#include <elf.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/types.h>
#include <sys/user.h>

#include "arch/x86_code.h"
#include "cfi.h"

#define MACHINE_ABI ABI_X86_64
#define MACHINE_ELF EM_X86_64
/* The 32-bit processes that narrow.c walks. */
#define MACHINE_NARROW_ELF EM_386
#define MACHINE_NARROW_RA 8
/* A call leaves its return address on the stack, not in a register. */
#define MACHINE_CALL_PUSHES 1
#define MACHINE_SAVED_REGISTERS 7

/* Where each DWARF register is, and then the pc, in the kernel's three layouts. */
#define MACHINE_PERF_MASK 0xff01ffull
#define MACHINE_PERF_ORDER {0, 3, 2, 1, 4, 5, 6, 7, 9, 10, 11, 12, 13, 14, 15, 16, 8, 8}
#define MACHINE_PTRACE_ORDER {10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16, 16}
#define MACHINE_SIGNAL_ORDER {13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7, 16, 16}
/* From the stack pointer, once a handler has returned, to the saved registers. */
#define MACHINE_SIGNAL_OFFSET 40
#define MACHINE_SYSCALL_ARGUMENTS {5, 4, 1, 10, 8, 9}

/* mov $SYS_rt_sigreturn, %rax; syscall */
static inline bool machine_is_signal_return(const uint8_t code[16]) {
    return !memcmp(code, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05", 9);
}

/* In code that keeps a frame pointer: if the instruction at `code` runs while the frame is not set
 * up, the bytes pushed since the call; otherwise -1. */
static inline int machine_bytes_before_frame(const uint8_t code[16]) {
    if (code[0] == 0x55 || code[0] == 0xc3 || !memcmp(code, "\xf3\x0f\x1e\xfa", 4))
        return 0;
    return !memcmp(code, "\x48\x89\xe5", 3) || !memcmp(code, "\x48\x8b\xec", 3) ? 8 : -1;
}

/* The N of the first `sub $N, %rsp` in a function's first bytes. */
static inline uintptr_t machine_locals_size(const uint8_t *code, size_t size) {
    for (size_t i = 0; i + 7 <= size; i++) {
        struct cursor in = {code + i + 3, code + size, false};
        if (!memcmp(code + i, "\x48\x83\xec", 3) || !memcmp(code + i, "\x48\x81\xec", 3))
            return cursor_unsigned(&in, code[i + 1] == 0x83 ? 1 : 4);
        if (!memcmp(code + i, "\x48\x83\xc4\x80", 4)) /* the short way to take 128 */
            return 128;
    }
    return 0;
}
