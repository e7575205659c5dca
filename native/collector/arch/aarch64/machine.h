/* What the collector needs of aarch64, to unwind other processes' stacks. */
#pragma once

#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/ucontext.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <unistd.h>

#include "cfi.h"
#include "support.h"

#define MACHINE_ELF EM_AARCH64
#define MACHINE_CALL_PUSHES 0
#define MACHINE_SAVED_REGISTERS 12

/* All three of the kernel's layouts are x0 to x30, sp and pc. */
#define MACHINE_PERF_MASK 0x1ffffffffull
#define MACHINE_PERF_ORDER                                               \
    {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16, \
     17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32}
#define MACHINE_PTRACE_ORDER MACHINE_PERF_ORDER
#define MACHINE_SIGNAL_ORDER MACHINE_PERF_ORDER
#define MACHINE_SIGNAL_OFFSET (sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs))
#define MACHINE_SYSCALL_ARGUMENTS {0, 1, 2, 3, 4, 5}

#define INSTRUCTION_SVC 0xd4000001

/* Without its pointer authentication code. */
static inline uintptr_t machine_code_address(uintptr_t return_address) {
    return return_address & ((1ull << 48) - 1);
}

static inline uint32_t instruction_at(const uint8_t *code) {
    return cursor_unsigned(&(struct cursor){code, code + 4, false}, 4);
}

/* mov x8, #SYS_rt_sigreturn; svc 0 */
static inline bool machine_is_signal_return(const uint8_t code[16]) {
    return instruction_at(code) == 0xd2801168 && instruction_at(code + 4) == INSTRUCTION_SVC;
}

/* bl, or blr in any of its forms */
static inline bool machine_ends_with_call(const uint8_t code[8]) {
    uint32_t last = instruction_at(code + 4);
    return last >> 26 == 0x25 || (last & 0xfeff0000) == 0xd63f0000;
}

/* At `stp x29, x30, ...`, `mov x29, sp` and `ret` the return address is still in x30. So it is in a
 * PLT stub, which has no tables, and ends with `br x17`. */
static inline int machine_bytes_before_frame(const uint8_t code[16]) {
    uint32_t next = instruction_at(code);
    for (int i = 0; i < 16; i += 4)
        if (instruction_at(code + i) == 0xd61f0220)
            return 0;
    if (next == 0x910003fd)
        return 16;
    return (next & 0xfe407fff) == 0xa8007bfd || next == 0xd65f03c0 ? 0 : -1;
}

/* A frame record lies below the locals here. */
static inline uintptr_t machine_locals_size(const uint8_t *code, size_t size) {
    (void)code;
    (void)size;
    return 0;
}

/* /proc gives it only while the thread counts as being in a call. Newer kernels take making it so
 * for a change of the argument, and give the result again. */
static inline long saved_first_argument(pid_t tid, int call) {
    char text[256];
    unsigned long argument = -EINTR;
    ptrace(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL, &(struct iovec){&call, sizeof call});
    read_proc(tid, "syscall", text, sizeof text);
    ptrace(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL, &(struct iovec){&(int){-1}, sizeof call});
    sscanf(text, "%*u %lx", &argument);
    return argument;
}

/* Returns -EINTR unless the thread has exactly one. */
static inline long only_epoll_descriptor(pid_t tid) {
    char text[32];
    snprintf(text, sizeof text, "/proc/%d/fd", tid);
    DIR *folder = opendir(text);
    long found = 0, count = 0;
    for (struct dirent *entry; folder && count < 2 && (entry = readdir(folder));) {
        ssize_t length = readlinkat(dirfd(folder), entry->d_name, text, sizeof text - 1);
        text[MAX(length, 0)] = 0;
        if (!strcmp(text, "anon_inode:[eventpoll]"))
            found = atol(entry->d_name), count++;
    }
    if (folder)
        closedir(folder);
    return count == 1 ? found : -EINTR;
}

/* The call's result has replaced its first argument. A guess at that could do more harm than an
 * EINTR, so the call is restarted only if it is certain. */
static inline bool machine_restart_syscall(pid_t tid, struct user_regs_struct *registers) {
    enum { EPOLL_PWAIT2 = 441 }; /* missing from older headers */
    int call = registers->regs[8];
    if ((long)registers->regs[0] != -EINTR || call == SYS_close ||
        (uint32_t)ptrace(PTRACE_PEEKTEXT, tid, registers->pc - 4, 0) != INSTRUCTION_SVC)
        return false;
    long argument = saved_first_argument(tid, call);
    if (argument == -EINTR && (call == SYS_epoll_pwait || call == EPOLL_PWAIT2))
        argument = only_epoll_descriptor(tid);
    if (argument == -EINTR)
        return false;
    registers->regs[0] = argument;
    registers->pc -= 4;
    return true;
}
