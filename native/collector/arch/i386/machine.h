/* What the collector needs of i386. The names are explained in ../x86_64/machine.h. */
#pragma once

#include <elf.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/types.h>
#include <sys/user.h>

#include "arch/x86_code.h"
#include "cfi.h"

#define MACHINE_ABI ABI_I386
#define MACHINE_ELF EM_386
#define MACHINE_CALL_PUSHES 1
#define MACHINE_SAVED_REGISTERS 5

#define MACHINE_PERF_MASK 0x1ffull
#define MACHINE_PERF_ORDER {0, 2, 3, 1, 7, 6, 4, 5, 8, 8}
#define MACHINE_PTRACE_ORDER {6, 1, 2, 0, 15, 5, 3, 4, 12, 12}
#define MACHINE_SIGNAL_ORDER {11, 10, 9, 8, 7, 6, 5, 4, 14, 14}
/* Three arguments, the siginfo, and the start of the context. */
#define MACHINE_SIGNAL_OFFSET (12 + 128 + 20)
#define MACHINE_SYSCALL_ARGUMENTS {3, 1, 2, 6, 7, 5}

/* mov $SYS_rt_sigreturn, %eax; int $0x80 */
static inline bool machine_is_signal_return(const uint8_t code[16]) {
    return !memcmp(code, "\xb8\xad\0\0\0\xcd\x80", 7);
}

/* Also in `mov (%esp), %reg; ret`, by which code learns its own address. */
static inline int machine_bytes_before_frame(const uint8_t code[16]) {
    if (code[0] == 0x55 || code[0] == 0xc3 || !memcmp(code, "\xf3\x0f\x1e\xfb", 4) ||
        (code[0] == 0x8b && (code[1] & 0xc7) == 4 && code[2] == 0x24 && code[3] == 0xc3))
        return 0;
    return !memcmp(code, "\x89\xe5", 2) || !memcmp(code, "\x8b\xec", 2) ? 4 : -1;
}

/* The N of the first `sub $N, %esp`. */
static inline uintptr_t machine_locals_size(const uint8_t *code, size_t size) {
    for (size_t i = 0; i + 6 <= size; i++) {
        struct cursor in = {code + i + 2, code + size, false};
        if ((code[i] == 0x83 || code[i] == 0x81) && code[i + 1] == 0xec)
            return cursor_unsigned(&in, code[i] == 0x83 ? 1 : 4);
        if (!memcmp(code + i, "\x83\xc4\x80", 3))
            return 128;
    }
    return 0;
}
