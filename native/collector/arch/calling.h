/* What each architecture supplies for running code on another process's thread. */
#pragma once

/* The offsets in struct mailbox, for the stub. */
#define MAILBOX_FUNCTION 0
#define MAILBOX_RESULT 8
#define MAILBOX_DONE 16
#define MAILBOX_PATIENCE 24
#define MAILBOX_ERRNO 40
#define MAILBOX_DLERROR 56

#ifndef __ASSEMBLER__
#include "base/support.h"
#include "door.h"

/* The stub calls a function, and waits for us. If we never come, it puts back two words of the
 * thread's own, and returns through the signal frame at sp. It runs at any address. */
struct mailbox {
    uint64_t function, result, done;
    uint64_t patience[2];
    struct saved_word {
        uint64_t address, value;
    } error_number, loader_error;
};

extern const uint8_t calling_stub[], calling_stub_end[];
#define CALLING_LARGEST_STUB 128

/* The registers other than the general ones. */
struct extra_state {
    uint8_t bytes[16384];
    size_t size;
};

bool calling_save_extra(pid_t tid, struct extra_state *extra);
void calling_restore_extra(pid_t tid, const struct extra_state *extra);

/* Fills in the fields of `thread` that follow its general registers. */
void calling_read_roots(struct stopped_thread *thread);

#define CALLING_FRAME_BYTES 20480

/* Makes the signal frame that would bring a thread back to this state, as it is to lie below `top`.
 * Returns its address, which is also the stack pointer for a call; it ends at `top`. */
uint64_t calling_make_frame(uint8_t frame[CALLING_FRAME_BYTES], uint64_t top,
                            const struct user_regs_struct *registers, uint64_t mask,
                            const struct extra_state *extra);

/* Changes `registers` so as to go on at `pc`. */
void calling_aim(struct user_regs_struct *registers, uint64_t pc, uint64_t sp, uint64_t mailbox,
                 const uint64_t arguments[3]);

uint64_t calling_pc(const struct user_regs_struct *registers);
uint64_t calling_sp(const struct user_regs_struct *registers);

/* A system call that a thread was stopped in. */
struct stopped_call {
    long number; /* -1 if there is none */
    uint64_t second_argument;
    bool was_waiting;
};

struct stopped_call calling_stopped_in(pid_t tid, const struct user_regs_struct *registers);

/* Makes a call begin again that would go on by restart_syscall, which a filter may forbid. Returns
 * whether the registers changed. */
bool calling_restart_afresh(struct user_regs_struct *registers);

/* With one, a return that no call has prepared ends the process. */
bool calling_has_shadow_stack(pid_t tid);

extern const bool calling_has_stub; /* without it, only an agent that is there can be called */
extern const uint32_t calling_audit_arch;
extern const size_t calling_red_zone;
#endif
