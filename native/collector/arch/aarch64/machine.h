/* What the collector needs of aarch64, to unwind other processes' stacks. */
#pragma once

#include <elf.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/ucontext.h>
#include <sys/user.h>

#include "base/support.h"
#include "calls.h"
#include "cfi.h"

#define MACHINE_ABI ABI_AARCH64
#define MACHINE_ELF EM_AARCH64
#define MACHINE_CALL_PUSHES 0
#define MACHINE_SAVED_REGISTERS 12

/* All three of the kernel's layouts are x0 to x30, sp and pc. */
#define MACHINE_PERF_MASK 0x1ffffffffull
#define MACHINE_PERF_ORDER                                               \
    {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16, \
     17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32}
#define MACHINE_PTRACE_ORDER MACHINE_PERF_ORDER
#define MACHINE_SIGNAL_ORDER MACHINE_PERF_ORDER
#define MACHINE_SIGNAL_OFFSET (sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs))
#define MACHINE_SYSCALL_ARGUMENTS {0, 1, 2, 3, 4, 5}

/* Without its pointer authentication code. */
static inline uintptr_t machine_code_address(uintptr_t return_address) {
    return return_address & ((1ull << 48) - 1);
}

static inline uint32_t instruction_at(const uint8_t *code) {
    return cursor_unsigned(&(struct cursor){code, code + 4, false}, 4);
}

/* mov x8, #SYS_rt_sigreturn; svc 0 */
static inline bool machine_is_signal_return(const uint8_t code[16]) {
    return instruction_at(code) == 0xd2801168 && instruction_at(code + 4) == INSTRUCTION_SVC;
}

/* bl, or blr in any of its forms */
static inline bool machine_ends_with_call(const uint8_t code[8]) {
    uint32_t last = instruction_at(code + 4);
    return last >> 26 == 0x25 || (last & 0xfeff0000) == 0xd63f0000;
}

/* At `stp x29, x30, ...`, `mov x29, sp` and `ret` the return address is still in x30. So it is in a
 * PLT stub, which has no tables, and ends with `br x17`. */
static inline int machine_bytes_before_frame(const uint8_t code[16]) {
    uint32_t next = instruction_at(code);
    for (int i = 0; i < 16; i += 4)
        if (instruction_at(code + i) == 0xd61f0220)
            return 0;
    if (next == 0x910003fd)
        return 16;
    return (next & 0xfe407fff) == 0xa8007bfd || next == 0xd65f03c0 ? 0 : -1;
}

/* A frame record lies below the locals here. */
static inline uintptr_t machine_locals_size(const uint8_t *code, size_t size) {
    (void)code;
    (void)size;
    return 0;
}
