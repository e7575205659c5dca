/* The frame is the kernel's struct rt_sigframe, with only the record of the VFP registers. */
#include "arch/calling.h"

#include <linux/audit.h>
#include <string.h>
#include <sys/ptrace.h>

#include "base/register_sets.h"
#include "machine.h"

const bool calling_has_stub = false;
const uint8_t calling_stub[1], calling_stub_end[1];
const uint32_t calling_audit_arch = AUDIT_ARCH_ARM;
const size_t calling_red_zone = 0;

enum { NUMBER = 7, SP = 13, PC = 15, STATUS, STATUS_THUMB = 0x20, STATUS_IF_THEN = 0x0600fc00 };
enum { VFP_SET = 0x400, VFP_BYTES = 260 }; /* NT_ARM_VFP: 32 registers and their status */

/* A processor may have no such registers. */
bool calling_save_extra(pid_t tid, struct extra_state *extra) {
    extra->size = registers_get(tid, VFP_SET, extra->bytes, VFP_BYTES);
    return true;
}

void calling_restore_extra(pid_t tid, const struct extra_state *extra) {
    if (extra->size)
        registers_set(tid, VFP_SET, extra->bytes, extra->size);
}

void calling_read_roots(struct stopped_thread *thread) {
    enum { GET_THREAD_AREA = 22 };
    registers_get(thread->tid, VFP_SET, thread->vectors, VFP_BYTES);
    ptrace(GET_THREAD_AREA, thread->tid, 0, &thread->thread_pointer);
}

uint64_t calling_make_frame(uint8_t frame[CALLING_FRAME_BYTES], uint64_t top,
                            const struct user_regs_struct *registers, uint64_t mask,
                            const struct extra_state *extra) {
    enum { NO_STACK_MODE = 3, VFP_MAGIC = 0x56465001, VFP_RECORD_BYTES = 288 };
    struct {
        uint32_t info[32], flags, link, stack, stack_mode, stack_size;
        uint32_t trap, error, old_mask, registers[STATUS + 1], fault_address;
        uint32_t mask[32];
        uint32_t magic, size, vfp[126], code[4];
    } saved = {.stack_mode = NO_STACK_MODE, /* which leaves the thread's signal stack as it is */
               .mask = {mask, mask >> 32},
               .magic = VFP_MAGIC,
               .size = VFP_RECORD_BYTES};
    memcpy(saved.registers, registers->uregs, sizeof saved.registers);
    memcpy(saved.vfp, extra->bytes, extra->size);
    uint64_t address = ALIGN_DOWN(top - sizeof saved, 8);
    memset(frame, 0, top - address);
    memcpy(frame, &saved, sizeof saved);
    return address;
}

/* The agent's entry is ARM code. */
void calling_aim(struct user_regs_struct *registers, uint64_t pc, uint64_t sp, uint64_t mailbox,
                 const uint64_t arguments[3]) {
    (void)mailbox, (void)arguments;
    registers->uregs[PC] = pc;
    registers->uregs[SP] = sp;
    registers->uregs[STATUS] &= ~(STATUS_THUMB | STATUS_IF_THEN);
}

uint64_t calling_pc(const struct user_regs_struct *registers) {
    return registers->uregs[PC];
}

uint64_t calling_sp(const struct user_regs_struct *registers) {
    return registers->uregs[SP];
}

/* The kernel has wound a call that is to restart back to its instruction. */
struct stopped_call calling_stopped_in(pid_t tid, const struct user_regs_struct *registers) {
    const unsigned long *saved = registers->uregs;
    bool is_thumb = saved[STATUS] & STATUS_THUMB;
    uint32_t next = 0;
    read_memory(tid, saved[PC], &next, is_thumb ? 2 : 4);
    bool restarts = next == (is_thumb ? 0xdf00 : 0xef000000);
    return (struct stopped_call){restarts ? (long)saved[NUMBER] : -1, saved[1],
                                 restarts && saved[NUMBER] != SYS_clone};
}

/* The kernel decides after the stop. */
bool calling_restart_afresh(struct user_regs_struct *registers) {
    (void)registers;
    return false;
}

bool calling_has_shadow_stack(pid_t tid) {
    (void)tid;
    return false;
}
