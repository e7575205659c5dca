/* What the agent needs of i386. The names are explained in ../x86_64/arch.h. */
#pragma once

#include <errno.h>
#include <linux/audit.h>
#include <signal.h>
#include <sys/ucontext.h>
#include <sys/user.h>

#include "arch/word32.h"
#include "arch/x86.h"
#include "cfi.h"

#define ARCH_AUDIT AUDIT_ARCH_I386
#define ARCH_RED_ZONE 0
#define ARCH_DESCRIPTOR_OFFSET 0
#define ARCH_HAS_DETOURS 0
#define ARCH_DETOUR_REACH 0x7fffffffu

#define ARCH_FILE_OFFSET(offset) offset, 0, 0
#define ARCH_SOCKETCALL __NR_socketcall

#define ARCH_CALLER_SP() ((uintptr_t)__builtin_dwarf_cfa())

#define ARCH_HOOK_PARAMETERS uintptr_t a
#define ARCH_HOOK_REST(has_six)                                                                   \
    uintptr_t b = ARCH_STACK_ARGUMENT(1), c = ARCH_STACK_ARGUMENT(2), d = ARCH_STACK_ARGUMENT(3), \
              e = !(has_six) ? 0 : ARCH_STACK_ARGUMENT(4),                                        \
              f = !(has_six) ? 0 : ARCH_STACK_ARGUMENT(5);
#define ARCH_HOOK_PASS_ON(function) ((uintptr_t (*)(uintptr_t))(void *)function)(a)

/* In stubs.S, since the sixth argument goes in ebp. */
__attribute__((visibility("hidden"))) long arch_syscall(long number, long a, long b, long c, long d,
                                                        long e, long f);

ALWAYS_INLINE uintptr_t arch_thread_pointer(void) {
    uintptr_t pointer;
    __asm__("mov %%gs:0, %0" : "=r"(pointer));
    return pointer;
}

/* `push %ebp; mov %esp, %ebp`: without the push, two bytes would match by chance too often. */
static inline bool arch_sets_frame_pointer(uintptr_t code) {
    const uint8_t *at = (const uint8_t *)code;
    return at[0] == 0x55 && ((at[1] == 0x89 && at[2] == 0xe5) || (at[1] == 0x8b && at[2] == 0xec));
}

/* `pop %ebp; ret` or `leave; ret`, and padding. */
static inline bool arch_ends_function(uintptr_t code) {
    const uint8_t *at = (const uint8_t *)code;
    return (at[0] == 0x5d || at[0] == 0xc9) && at[1] == 0xc3 &&
           (at[2] == 0x90 || at[2] == 0x66 || (at[2] == 0x0f && at[3] == 0x1f));
}

static inline bool arch_is_symbol_relocation(uint32_t type) {
    return type == R_386_JMP_SLOT || type == R_386_GLOB_DAT || type == R_386_32;
}

static inline uintptr_t *arch_context_pc(ucontext_t *context) {
    return (uintptr_t *)&context->uc_mcontext.gregs[REG_EIP];
}

static inline struct registers arch_stopped_registers(const struct user_regs_struct *r) {
    return (struct registers){
        {r->eax, r->ecx, r->edx, r->ebx, r->esp, r->ebp, r->esi, r->edi}, r->eip, true};
}

#define ARCH_THREAD_POINTER_SET 0

/* It is the base of the segment that gs selects. */
static inline uintptr_t arch_stopped_thread_pointer(int tid,
                                                    const struct user_regs_struct *registers) {
    enum { GET_THREAD_AREA = 25 };
    struct {
        uint32_t entry, base, limit, flags;
    } segment = {0};
    arch_syscall(__NR_ptrace, GET_THREAD_AREA, tid, (uint16_t)registers->xgs >> 3, (long)&segment,
                 0, 0);
    return segment.base;
}
