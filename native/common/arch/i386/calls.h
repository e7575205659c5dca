/* System calls in the registers of i386. The names are explained in ../x86_64/calls.h. */
#pragma once

#include <sys/user.h>

#include "registers.h"
#include "tracee.h"

#define CALLS_ARE_CERTAIN 1
#define CALLS_SP_TO_PC 0
#define CALLS_INSTRUCTION_BYTES 2

#define calls_get_registers(tid, r) !tracee_request(PTRACE_GETREGS, tid, 0, (uintptr_t)(r))
#define calls_set_registers(tid, r) !tracee_request(PTRACE_SETREGS, tid, 0, (uintptr_t)(r))

static inline bool calls_read(struct call *call, const struct user_regs_struct *r) {
    enum { INT_0X80 = 0x80cd };
    uint16_t last = 0;
    *call = (struct call){
        call->tid, ABI_I386, r->orig_eax, r->eax, {r->ebx, r->ecx, r->edx, r->esi, r->edi, r->ebp},
        r->eip,    r->esp,   r->eflags};
    return call->number >= 0 && tracee_read(call->tid, call->pc - 2, &last, 2) && last == INT_0X80;
}

static inline void calls_put(const struct call *call, struct user_regs_struct *r, bool again) {
    enum { ERESTARTNOHAND = 514 };
    long *places[] = {&r->ebx, &r->ecx, &r->edx, &r->esi, &r->edi, &r->ebp};
    for (int i = 0; i < CALL_ARGUMENTS; i++)
        *places[i] = call->arguments[i];
    r->orig_eax = call->number;
    r->eax = again ? -ERESTARTNOHAND : call->result;
    r->eip = call->pc;
    r->esp = call->sp;
    r->eflags = call->flags;
}

#define calls_bytes_above_job(call) 0
#define calls_write_above_job(call, registers) true
#define calls_stack_reaches(call, registers, address) ((void)(registers), true)
