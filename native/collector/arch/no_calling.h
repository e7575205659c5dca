/* The whole calling.c of an architecture on which the collector cannot run code in another process.
 * An attach of the agent and a live scan are refused before any of these is reached. */
#pragma once

#include "arch/calling.h"

const bool calling_is_ported = false;
const uint8_t calling_stub[1], calling_stub_end[1];
const uint32_t calling_audit_arch;
const size_t calling_red_zone;

#pragma GCC diagnostic ignored "-Wunused-parameter"

bool calling_save_extra(pid_t tid, struct extra_state *extra) {
    return false;
}

void calling_restore_extra(pid_t tid, const struct extra_state *extra) {}

void calling_read_roots(struct stopped_thread *thread) {}

uint64_t calling_make_frame(uint8_t frame[CALLING_FRAME_BYTES], uint64_t top,
                            const struct user_regs_struct *registers, uint64_t mask,
                            const struct extra_state *extra) {
    return 0;
}

void calling_aim(struct user_regs_struct *registers, uint64_t pc, uint64_t sp, uint64_t mailbox,
                 const uint64_t arguments[3]) {}

uint64_t calling_pc(const struct user_regs_struct *registers) {
    return 0;
}

uint64_t calling_sp(const struct user_regs_struct *registers) {
    return 0;
}

struct stopped_call calling_stopped_in(pid_t tid, const struct user_regs_struct *registers) {
    return (struct stopped_call){.number = -1};
}

struct call_note calling_take_note(pid_t tid) {
    return (struct call_note){0, 0};
}

bool calling_resume(pid_t tid, struct user_regs_struct *registers, struct call_note note,
                    bool afresh) {
    return false;
}

bool calling_has_shadow_stack(pid_t tid) {
    return false;
}
