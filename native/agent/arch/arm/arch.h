/* What the agent needs of 32-bit ARM. The names are explained in ../x86_64/arch.h. */
#pragma once

#include <errno.h>
#include <linux/audit.h>
#include <signal.h>
#include <sys/ucontext.h>
#include <sys/user.h>

#include "arch/word32.h"
#include "cfi.h"

#define ARCH_AUDIT AUDIT_ARCH_ARM
#define ARCH_RED_ZONE 0
#define ARCH_DESCRIPTOR_OFFSET (-1024)
#define ARCH_HAS_DETOURS 0
#define ARCH_DETOUR_REACH (1u << 24)

/* A 64-bit argument starts in an even register. */
#define ARCH_FILE_OFFSET(offset) 0, offset, 0
#define ARCH_SOCKETCALL 0

#ifdef __clang__ /* its __builtin_dwarf_cfa gives the frame pointer */
#if __clang_major__ < 15
#error "the agent for 32-bit ARM needs GCC, or clang 15 or later"
#endif
#define ARCH_CALLER_SP() ((uintptr_t)__builtin_sponentry())
#else
#define ARCH_CALLER_SP() ((uintptr_t)__builtin_dwarf_cfa())
/* GCC's frame pointer does not point to the caller's. Reserving the register leaves that in it,
 * but rules out arrays of variable length in the files that include walk.h. */
#ifdef __thumb__
#define ARCH_RESERVE_FP register uintptr_t arch_frame_pointer __asm__("r7");
#else
#define ARCH_RESERVE_FP register uintptr_t arch_frame_pointer __asm__("r11");
#endif
#define ARCH_CALLER_FP() arch_frame_pointer
#endif

#define ARCH_HOOK_PARAMETERS uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d
#define ARCH_HOOK_REST(has_six)                                  \
    const uintptr_t e = !(has_six) ? 0 : ARCH_STACK_ARGUMENT(0), \
                    f = !(has_six) ? 0 : ARCH_STACK_ARGUMENT(1);
#define ARCH_HOOK_PASS_ON(function) \
    ((uintptr_t (*)(uintptr_t, uintptr_t, uintptr_t, uintptr_t))(void *)function)(a, b, c, d)

/* In stubs.S, since the number goes in r7, which is Thumb's frame pointer. */
__attribute__((visibility("hidden"))) long arch_syscall(long number, long a, long b, long c, long d,
                                                        long e, long f);

ALWAYS_INLINE uintptr_t arch_thread_pointer(void) {
    return (uintptr_t)__builtin_thread_pointer();
}

/* The bit for Thumb stays, since the code cannot be read without it. */
ALWAYS_INLINE uintptr_t arch_code_address(uintptr_t return_address) {
    return return_address;
}

ALWAYS_INLINE uintptr_t arch_data_address(uintptr_t pointer) {
    return pointer;
}

ALWAYS_INLINE int32_t arch_return_offset(int32_t from_rule) {
    return from_rule;
}

static inline void arch_publish_code(uintptr_t address, size_t size) {
    arch_syscall(__ARM_NR_cacheflush, address, address + size, 0, 0, 0, 0);
}

static inline bool arch_is_symbol_relocation(uint32_t type) {
    return type == R_ARM_JUMP_SLOT || type == R_ARM_GLOB_DAT || type == R_ARM_ABS32;
}

/* frames.c knows the trampolines. */
#define ARCH_HAS_BARE_TRAMPOLINE 0

static inline bool arch_is_signal_return(uintptr_t readable_code) {
    (void)readable_code;
    return false;
}

bool arch_step_signal_frame(struct registers *registers, struct word_reader *memory);

static inline uintptr_t *arch_context_pc(ucontext_t *context) {
    return (uintptr_t *)&context->uc_mcontext.arm_pc;
}

/* Where ptrace and a signal frame have these, after r0 to r14; and the status bit for Thumb. */
enum { SAVED_PC = 15, SAVED_STATUS, STATUS_THUMB = 0x20 };

static inline struct registers arch_stopped_registers(const struct user_regs *stopped) {
    bool is_thumb = stopped->uregs[SAVED_STATUS] & STATUS_THUMB;
    struct registers registers = {.pc = stopped->uregs[SAVED_PC] | is_thumb, .interrupted = true};
    for (unsigned i = 0; i < REGISTER_COUNT; i++)
        registers.value[i] = stopped->uregs[i];
    return registers;
}

#define ARCH_THREAD_POINTER_SET 0

static inline uintptr_t arch_stopped_thread_pointer(int tid, const struct user_regs *registers) {
    enum { GET_THREAD_AREA = 22 };
    uintptr_t pointer = 0;
    (void)registers;
    arch_syscall(__NR_ptrace, GET_THREAD_AREA, tid, 0, (long)&pointer, 0, 0);
    return pointer;
}
