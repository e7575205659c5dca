/* The part of context.h that x86-64 and i386 have in common. */
#pragma once

#include "arch.h"
#include "errors.h"

/* Whether a call leaves its return address in a register, and not on the stack. */
#define ARCH_HAS_LINK_REGISTER 0

/* Of the thread's last fault. It is ACCESS_NONE unless that was a page fault. */
static inline enum error_access arch_fault_access(const ucontext_t *context) {
    enum { PAGE_FAULT = 14, BY_WRITE = 2, BY_FETCH = 16 };
    const greg_t *r = context->uc_mcontext.gregs;
    return r[REG_TRAPNO] != PAGE_FAULT ? ACCESS_NONE
           : r[REG_ERR] & BY_FETCH     ? ACCESS_EXECUTE
           : r[REG_ERR] & BY_WRITE     ? ACCESS_WRITE
                                       : ACCESS_READ;
}
