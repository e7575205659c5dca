/* What the agent needs of AArch64. The x86-64 header explains each item. */
#pragma once

#include <elf.h>
#include <errno.h>
#include <linux/audit.h>
#include <signal.h>
#include <sys/ucontext.h>
#include <sys/user.h>

#include "arch/word64.h"
#include "cfi.h"

#define ARCH_AUDIT AUDIT_ARCH_AARCH64
#define ARCH_RED_ZONE 0
#define ARCH_DESCRIPTOR_OFFSET (-2048)

#ifdef __clang__ /* its __builtin_dwarf_cfa gives the frame pointer */
#define ARCH_CALLER_SP() ((uintptr_t)__builtin_sponentry())
#else
#define ARCH_CALLER_SP() ((uintptr_t)__builtin_dwarf_cfa())
#endif

ALWAYS_INLINE long arch_syscall(long number, long a, long b, long c, long d, long e, long f) {
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c, x3 __asm__("x3") = d, x4 __asm__("x4") = e;
    register long x5 __asm__("x5") = f;
    __asm__ volatile("svc 0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
}

ALWAYS_INLINE uintptr_t arch_thread_pointer(void) {
    uintptr_t pointer;
    __asm__("mrs %0, tpidr_el0" : "=r"(pointer));
    return pointer;
}

/* Drops the pointer authentication code. Code is mapped above 48 bits only on request. */
ALWAYS_INLINE uintptr_t arch_code_address(uintptr_t return_address) {
    return return_address & ((1ul << 48) - 1);
}

/* Drops the top-byte tag. */
ALWAYS_INLINE uintptr_t arch_data_address(uintptr_t pointer) {
    return pointer & ((1ul << 56) - 1);
}

ALWAYS_INLINE int32_t arch_return_offset(int32_t from_rule) {
    return from_rule;
}

/* Whether the four bytes at `code` are `add x29, sp, #N`, of which `mov x29, sp` is one. */
static inline bool arch_sets_frame_pointer(uintptr_t code) {
    return code % 4 == 0 && (*(const uint32_t *)code & 0xffc003ff) == 0x910003fd;
}

/* Whether they are `ret`, with padding after it. */
static inline bool arch_ends_function(uintptr_t code) {
    const uint32_t *at = (const uint32_t *)code;
    return code % 4 == 0 && at[0] == 0xd65f03c0 && at[1] == 0xd503201f;
}

static inline void arch_publish_code(uintptr_t address, size_t size) {
    for (uintptr_t at = address; at < address + size; at += 4)
        __asm__ volatile("dc cvau, %0; dsb ish; ic ivau, %0; dsb ish; isb" ::"r"(at) : "memory");
}

#define ARCH_HAS_DETOURS 1
#define ARCH_DETOUR_REACH (1ul << 27)

static inline bool arch_is_symbol_relocation(uint32_t type) {
    return type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT || type == R_AARCH64_ABS64;
}

#define ARCH_HAS_BARE_TRAMPOLINE 1

/* mov x8, #__NR_rt_sigreturn; svc 0 */
static inline bool arch_is_signal_return(uintptr_t readable_code) {
    const uint32_t *code = (const uint32_t *)readable_code;
    return code[0] == 0xd2801168 && code[1] == 0xd4000001;
}

static inline bool arch_step_signal_frame(struct registers *registers, struct word_reader *memory) {
    uintptr_t code;
    if (!memory->read(memory, registers->pc, &code) || !arch_is_signal_return(registers->pc))
        return false;
    uintptr_t saved =
        registers->value[REGISTER_SP] + sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs);
    struct registers caller = {.interrupted = true};
    for (unsigned i = 0; i <= REGISTER_COUNT; i++) /* x0 to x30, sp, pc */
        if (!memory->read(memory, saved + 8 * i,
                          i < REGISTER_COUNT ? &caller.value[i] : &caller.pc))
            return false;
    *registers = caller;
    return true;
}

static inline uintptr_t *arch_context_pc(ucontext_t *context) {
    return (uintptr_t *)&context->uc_mcontext.pc;
}

static inline struct registers arch_stopped_registers(const struct user_regs_struct *stopped) {
    struct registers registers = {.pc = stopped->pc, .interrupted = true};
    for (unsigned i = 0; i < REGISTER_COUNT; i++)
        registers.value[i] = i == REGISTER_SP ? stopped->sp : stopped->regs[i];
    return registers;
}

#define ARCH_THREAD_POINTER_SET NT_ARM_TLS

static inline uintptr_t arch_stopped_thread_pointer(int tid,
                                                    const struct user_regs_struct *registers) {
    (void)tid;
    (void)registers;
    return 0;
}
