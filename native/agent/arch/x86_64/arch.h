/* What the agent needs of x86-64. */
#pragma once

#include <elf.h>
#include <errno.h>
#include <linux/audit.h>
#include <signal.h>
#include <sys/ucontext.h>
#include <sys/user.h>

#include "arch/word64.h"
#include "arch/x86.h"
#include "cfi.h"

#ifndef __NR_execveat /* CentOS 7's headers have all else that we need */
#define __NR_execveat 322
#endif

#define ARCH_AUDIT AUDIT_ARCH_X86_64
#define ARCH_HAS_WATCHPOINTS 1
/* Bytes below the stack pointer that a leaf function may use. */
#define ARCH_RED_ZONE 128
/* No vector register is in use across a system call. */
#define arch_wide_register_set(registers) ((long)(registers)->orig_rax < 0 ? NT_X86_XSTATE : 0)
/* Where, from the thread pointer, the 2 KiB begin that hold most of glibc's thread descriptor. */
#define ARCH_DESCRIPTOR_OFFSET 0

/* The stack pointer of the current function's caller. */
#define ARCH_CALLER_SP() ((uintptr_t)__builtin_dwarf_cfa())

ALWAYS_INLINE long arch_syscall(long number, long a, long b, long c, long d, long e, long f) {
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

ALWAYS_INLINE uintptr_t arch_thread_pointer(void) {
    uintptr_t pointer;
    __asm__("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
}

/* Whether the four bytes at `code` begin with `mov %rsp, %rbp`, in either encoding. */
static inline bool arch_sets_frame_pointer(uintptr_t code) {
    const uint8_t *at = (const uint8_t *)code;
    return at[0] == 0x48 && ((at[1] == 0x89 && at[2] == 0xe5) || (at[1] == 0x8b && at[2] == 0xec));
}

/* Whether they are `pop %rbp; ret` and padding. */
static inline bool arch_ends_function(uintptr_t code) {
    const uint8_t *at = (const uint8_t *)code;
    return at[0] == 0x5d && at[1] == 0xc3 &&
           (at[2] == 0x90 || at[2] == 0x66 || (at[2] == 0x0f && at[3] == 0x1f));
}

/* Whether there are detours, and with them a door; and how far a detour's jump can go. */
#define ARCH_HAS_DETOURS 1
#define ARCH_DETOUR_REACH (1ul << 31)

static inline bool arch_is_symbol_relocation(uint32_t type) {
    return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_X86_64_64;
}

static inline uintptr_t *arch_context_pc(ucontext_t *context) {
    return (uintptr_t *)&context->uc_mcontext.gregs[REG_RIP];
}

static inline struct registers arch_stopped_registers(const struct user_regs_struct *r) {
    return (struct registers){{r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi, r->rbp, r->rsp,
                               r->r8, r->r9, r->r10, r->r11, r->r12, r->r13, r->r14, r->r15},
                              r->rip,
                              true};
}

/* The number of the system call that a stopped thread was waiting in, or -1. */
#define arch_stopped_call(registers, arguments) stopped_call(registers, arguments)
static inline long stopped_call(const struct user_regs_struct *r, uintptr_t arguments[6]) {
    enum { ERESTARTSYS = 512, ERESTART_RESTARTBLOCK = 516 };
    uintptr_t all[] = {r->rdi, r->rsi, r->rdx, r->r10, r->r8, r->r9};
    __builtin_memcpy(arguments, all, sizeof all);
    return -r->rax >= ERESTARTSYS && -r->rax <= ERESTART_RESTARTBLOCK ? (long)r->orig_rax : -1;
}

/* The register set that holds a stopped thread's thread pointer, or 0 if the general one does. */
#define ARCH_THREAD_POINTER_SET 0

static inline uintptr_t arch_stopped_thread_pointer(int tid,
                                                    const struct user_regs_struct *registers) {
    (void)tid;
    return registers->fs_base;
}
