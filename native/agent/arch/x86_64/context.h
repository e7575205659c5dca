/* What the context of a signal's handler tells on x86-64. */
#pragma once

#include "arch/x86_context.h"

/* Whether the thread had just made a system call. The bytes before pc must be readable. */
static inline bool arch_context_left_call(const ucontext_t *context) {
    const greg_t *r = context->uc_mcontext.gregs;
    return r[REG_RCX] == r[REG_RIP] && !__builtin_memcmp((char *)r[REG_RIP] - 2, "\x0f\x05", 2);
}

/* The number is gone, but most of libc's wrappers load it in the instruction before. */
static inline long interrupted_call(const ucontext_t *context) {
    const uint8_t *end = (const uint8_t *)context->uc_mcontext.gregs[REG_RIP];
    if (context->uc_mcontext.gregs[REG_RAX] != -EINTR)
        return -1;
    if (end[-7] == 0xb8 && !end[-4] && !end[-3])
        return end[-6] | end[-5] << 8;
    return end[-4] == 0x31 && end[-3] == 0xc0 ? 0 : -1;
}

/* The registers as ptrace would have given them. */
static inline struct user_regs_struct arch_context_saved(const ucontext_t *context,
                                                         bool left_call) {
    enum { ERESTARTSYS = 512 };
    const greg_t *r = context->uc_mcontext.gregs;
    long call = left_call ? interrupted_call(context) : -1;
    return (struct user_regs_struct){.rax = call < 0 ? r[REG_RAX] : -ERESTARTSYS,
                                     .orig_rax = call,
                                     .rip = r[REG_RIP],
                                     .rbx = r[REG_RBX],
                                     .rcx = r[REG_RCX],
                                     .rdx = r[REG_RDX],
                                     .rsi = r[REG_RSI],
                                     .rdi = r[REG_RDI],
                                     .rbp = r[REG_RBP],
                                     .rsp = r[REG_RSP],
                                     .r8 = r[REG_R8],
                                     .r9 = r[REG_R9],
                                     .r10 = r[REG_R10],
                                     .r11 = r[REG_R11],
                                     .r12 = r[REG_R12],
                                     .r13 = r[REG_R13],
                                     .r14 = r[REG_R14],
                                     .r15 = r[REG_R15]};
}

/* Of the thread's last fault, even in the handler of a later signal. 0 if there is none. */
static inline uintptr_t arch_fault_address(const ucontext_t *context) {
    return context->uc_mcontext.gregs[REG_CR2];
}
