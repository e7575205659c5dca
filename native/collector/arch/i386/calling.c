/* The frame is the kernel's struct rt_sigframe, less the return address that a handler pops. */
#include "arch/calling.h"

#include <linux/audit.h>
#include <sys/ptrace.h>

#include "arch/x86_frames.h"
#include "base/register_sets.h"
#include "machine.h"

const bool calling_has_stub = false;
const uint8_t calling_stub[1], calling_stub_end[1];
const uint32_t calling_audit_arch = AUDIT_ARCH_I386;
const size_t calling_red_zone = 0;

/* A frame also has the x87 state in its oldest layout. That is kept at the end of `bytes`. */
enum { X87_BYTES = 108, X87_ROOM = 112, X87_AT = sizeof((struct extra_state){0}.bytes) - 128 };

bool calling_save_extra(pid_t tid, struct extra_state *extra) {
    if (!(extra->size = registers_get(tid, NT_X86_XSTATE, extra->bytes, X87_AT)))
        extra->size = registers_get(tid, NT_PRXFPREG, extra->bytes, LEGACY_BYTES);
    return registers_get(tid, NT_PRFPREG, extra->bytes + X87_AT, X87_BYTES) && extra->size;
}

void calling_restore_extra(pid_t tid, const struct extra_state *extra) {
    registers_set(tid, extra->size > LEGACY_BYTES ? NT_X86_XSTATE : NT_PRXFPREG, extra->bytes,
                  extra->size);
}

void calling_read_roots(struct stopped_thread *thread) {
    enum { GET_THREAD_AREA = 25 };
    uint32_t descriptor[4] = {0}; /* its number, base, limit and flags */
    registers_get(thread->tid, NT_PRXFPREG, thread->vectors, LEGACY_BYTES);
    ptrace(GET_THREAD_AREA, thread->tid, (thread->registers.xgs & 0xffff) / 8, descriptor);
    thread->thread_pointer = descriptor[1];
}

static bool is_to_restart(const struct user_regs_struct *registers) {
    return registers->orig_eax >= 0 && asks_for_restart(registers->eax);
}

uint64_t calling_make_frame(uint8_t frame[CALLING_FRAME_BYTES], uint64_t top,
                            const struct user_regs_struct *r, uint64_t mask,
                            const struct extra_state *extra) {
    enum { NO_STACK_MODE = 3, STACK_MODE_AT = MACHINE_SIGNAL_OFFSET - 8, FRAME_BYTES = 272 };
    size_t size = bytes_in_use(extra);
    uint32_t x87_at = ALIGN_DOWN(top - size - MARK_BYTES, 64) - X87_ROOM;
    uint32_t address = x87_at - FRAME_BYTES;
    bool restarts = is_to_restart(r);
    uint32_t eax = restarts ? r->orig_eax : r->eax, eip = r->eip - 2 * restarts;
    uint32_t context[] = {r->xgs,    r->xfs, r->xes, r->xds, r->edi, r->esi, r->ebp, r->esp,
                          r->ebx,    r->edx, r->ecx, eax,    0,      0,      eip,    r->xcs,
                          r->eflags, r->esp, r->xss, x87_at, 0,      0,      mask,   mask >> 32};
    memset(frame, 0, top - address);
    frame[STACK_MODE_AT] = NO_STACK_MODE; /* which leaves the thread's signal stack as it is */
    memcpy(frame + MACHINE_SIGNAL_OFFSET, context, sizeof context);
    memcpy(frame + FRAME_BYTES, extra->bytes + X87_AT, X87_BYTES);
    add_extra(frame + FRAME_BYTES + X87_ROOM, size, extra);
    return address;
}

void calling_aim(struct user_regs_struct *registers, uint64_t pc, uint64_t sp, uint64_t mailbox,
                 const uint64_t arguments[3]) {
    (void)mailbox, (void)arguments;
    registers->eip = pc;
    registers->esp = sp;
    registers->eax = 0;
    registers->orig_eax = -1;
    registers->eflags &= ~DIRECTION_FLAG;
}

uint64_t calling_pc(const struct user_regs_struct *registers) {
    return (uint32_t)registers->eip;
}

uint64_t calling_sp(const struct user_regs_struct *registers) {
    return (uint32_t)registers->esp;
}

struct stopped_call calling_stopped_in(pid_t tid, const struct user_regs_struct *registers) {
    (void)tid;
    return (struct stopped_call){MAX(registers->orig_eax, -1), (uint32_t)registers->ecx,
                                 is_to_restart(registers) && registers->eax != -ERESTARTNOINTR};
}

bool calling_restart_afresh(struct user_regs_struct *registers) {
    if (!is_to_restart(registers) || (long)registers->eax != -ERESTART_RESTARTBLOCK)
        return false;
    registers->eax = -ERESTARTNOHAND;
    return true;
}

bool calling_has_shadow_stack(pid_t tid) {
    (void)tid;
    return false;
}
