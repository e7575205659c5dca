/* What the context of a signal's handler tells on AArch64. See ../x86_64/context.h. */
#pragma once

#include "arch.h"
#include "errors.h"

#define ARCH_HAS_LINK_REGISTER 1

static inline bool arch_context_left_call(const ucontext_t *context) {
    return context->uc_mcontext.pc % 4 == 0 &&
           ((const uint32_t *)context->uc_mcontext.pc)[-1] == 0xd4000001;
}

static inline struct user_regs_struct arch_context_saved(const ucontext_t *context,
                                                         bool left_call) {
    struct user_regs_struct saved = {.sp = context->uc_mcontext.sp, .pc = context->uc_mcontext.pc};
    (void)left_call;
    for (unsigned i = 0; i < COUNT_OF(saved.regs); i++)
        saved.regs[i] = context->uc_mcontext.regs[i];
    return saved;
}

static inline uintptr_t arch_fault_address(const ucontext_t *context) {
    return context->uc_mcontext.fault_address;
}

/* The syndrome is in one of the records that follow the registers. */
static inline enum error_access arch_fault_access(const ucontext_t *context) {
    enum { SYNDROME = 0x45535201, FETCH_ABORT = 0x20, DATA_ABORT = 0x24, BY_WRITE = 1 << 6 };
    const uint32_t *at = (const uint32_t *)context->uc_mcontext.__reserved, *end = at + 1020;
    while (at < end && at[0] != SYNDROME && at[1] >= 8)
        at += at[1] / 4;
    uint32_t syndrome = at < end && at[0] == SYNDROME ? at[2] : 0;
    return syndrome >> 26 == FETCH_ABORT  ? ACCESS_EXECUTE
           : syndrome >> 26 != DATA_ABORT ? ACCESS_NONE
           : syndrome & BY_WRITE          ? ACCESS_WRITE
                                          : ACCESS_READ;
}
