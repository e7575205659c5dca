/* What the context of a signal's handler tells on 32-bit ARM. See ../x86_64/context.h. */
#pragma once

#include "arch.h"
#include "errors.h"

#define ARCH_HAS_LINK_REGISTER 1

static inline bool arch_context_left_call(const ucontext_t *context) {
    uintptr_t pc = context->uc_mcontext.arm_pc;
    if (context->uc_mcontext.arm_cpsr & STATUS_THUMB)
        return ((const uint16_t *)pc)[-1] == 0xdf00;
    return ((const uint32_t *)pc)[-1] == 0xef000000;
}

static inline struct user_regs arch_context_saved(const ucontext_t *context, bool left_call) {
    const unsigned long *r = (const unsigned long *)&context->uc_mcontext + 3; /* from r0 on */
    struct user_regs saved = {{0}};
    (void)left_call;
    for (unsigned i = 0; i <= SAVED_STATUS; i++)
        saved.uregs[i] = r[i];
    return saved;
}

static inline uintptr_t arch_fault_address(const ucontext_t *context) {
    return context->uc_mcontext.fault_address;
}

static inline enum error_access arch_fault_access(const ucontext_t *context) {
    enum { PAGE_FAULT = 14, BY_WRITE = 1 << 11 };
    const mcontext_t *machine = &context->uc_mcontext;
    return machine->trap_no != PAGE_FAULT              ? ACCESS_NONE
           : machine->fault_address == machine->arm_pc ? ACCESS_EXECUTE
           : machine->error_code & BY_WRITE            ? ACCESS_WRITE
                                                       : ACCESS_READ;
}
