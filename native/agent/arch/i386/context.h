/* What the context of a signal's handler tells on i386. See ../x86_64/context.h. */
#pragma once

#include "arch/x86_context.h"

/* The vDSO's call returns to just after an `int $0x80` too. */
static inline bool arch_context_left_call(const ucontext_t *context) {
    const uint8_t *end = (const uint8_t *)context->uc_mcontext.gregs[REG_EIP];
    return end[-2] == 0xcd && end[-1] == 0x80;
}

static inline struct user_regs_struct arch_context_saved(const ucontext_t *context,
                                                         bool left_call) {
    const greg_t *r = context->uc_mcontext.gregs;
    (void)left_call;
    return (struct user_regs_struct){.eax = r[REG_EAX],
                                     .ebx = r[REG_EBX],
                                     .ecx = r[REG_ECX],
                                     .edx = r[REG_EDX],
                                     .esi = r[REG_ESI],
                                     .edi = r[REG_EDI],
                                     .ebp = r[REG_EBP],
                                     .esp = r[REG_ESP],
                                     .eip = r[REG_EIP]};
}

static inline uintptr_t arch_fault_address(const ucontext_t *context) {
    return context->uc_mcontext.cr2;
}
