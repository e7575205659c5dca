/* System calls in the registers of 32-bit ARM. The names are explained in ../x86_64/calls.h. */
#pragma once

#include <sys/user.h>

#include "registers.h"
#include "tracee.h"

#define CALLS_ARE_CERTAIN 0
#define CALLS_SP_TO_PC 2
#define CALLS_INSTRUCTION_BYTES 4

enum { CALLS_NUMBER = 7, CALLS_PC = 15, CALLS_STATUS, CALLS_FIRST_ARGUMENT, CALLS_THUMB = 0x20 };

#define calls_get_registers(tid, r) !tracee_request(PTRACE_GETREGS, tid, 0, (uintptr_t)(r))
#define calls_set_registers(tid, r) !tracee_request(PTRACE_SETREGS, tid, 0, (uintptr_t)(r))

/* An interrupt, unlike a call, leaves -1 as the first argument. */
static inline bool calls_read(struct call *call, const struct user_regs *registers) {
    enum { IF_THEN = 0x0600fc00 };
    const unsigned long *r = registers->uregs;
    bool is_thumb = r[CALLS_STATUS] & CALLS_THUMB;
    size_t size = is_thumb ? 2 : 4;
    uint32_t last = 0;
    *call = (struct call){.tid = call->tid,
                          .abi = ABI_ARM,
                          .number = r[CALLS_NUMBER],
                          .result = r[0],
                          .arguments = {r[CALLS_FIRST_ARGUMENT], r[1], r[2], r[3], r[4], r[5]},
                          .pc = r[CALLS_PC] | is_thumb,
                          .sp = r[REGISTER_SP],
                          .flags = r[CALLS_STATUS]};
    return (long)call->arguments[0] != -1 && !(call->flags & IF_THEN) &&
           tracee_read(call->tid, r[CALLS_PC] - size, &last, size) &&
           last == (is_thumb ? 0xdf00 : 0xef000000);
}

static inline void calls_put(const struct call *call, struct user_regs *registers, bool again) {
    unsigned long *r = registers->uregs;
    bool is_thumb = call->pc & CODE_MODE_BIT;
    for (int i = 1; i < CALL_ARGUMENTS; i++)
        r[i] = call->arguments[i];
    r[0] = again ? call->arguments[0] : (uintptr_t)call->result;
    r[CALLS_NUMBER] = call->number;
    r[CALLS_PC] = call->pc - is_thumb - (again ? 4 >> is_thumb : 0);
    r[REGISTER_SP] = call->sp;
    r[CALLS_STATUS] = (call->flags & ~CALLS_THUMB) | (is_thumb ? CALLS_THUMB : 0);
}

#define calls_bytes_above_job(call) 0
#define calls_write_above_job(call, registers) true
#define calls_stack_reaches(call, registers, address) ((void)(registers), true)
