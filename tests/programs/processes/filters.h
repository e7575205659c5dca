/* The kinds of seccomp filter that real sandboxes use. */
#pragma once

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "check.h"

/* What steps.c, libc and the loader need, and no more. */
static const int needed[] = {SYS_read,
                             SYS_write,
                             SYS_exit,
                             SYS_exit_group,
                             SYS_brk,
                             SYS_mmap,
                             SYS_munmap,
                             SYS_mprotect,
                             SYS_clone,
                             SYS_wait4,
                             SYS_execve,
                             SYS_openat,
                             SYS_close,
                             SYS_pread64,
                             SYS_fstat,
                             SYS_faccessat,
                             SYS_prlimit64,
                             SYS_set_robust_list,
                             SYS_set_tid_address,
                             SYS_rseq,
                             SYS_getrandom,
                             SYS_readlinkat,
                             SYS_waitid,
#ifdef SYS_newfstatat
                             SYS_newfstatat,
#else
                             SYS_mmap2,
                             SYS_statx,
                             SYS_set_thread_area,
                             SYS_ugetrlimit,
#endif
#ifdef SYS_arch_prctl
                             SYS_arch_prctl,
                             SYS_access,
                             SYS_readlink,
#endif
                             -1};
static const int risky[] = {SYS_socket, SYS_memfd_create, SYS_ptrace, -1};
/* Only the agent makes it, and then does as on a kernel that cannot wipe a page in a fork. */
static const int dispensable[] = {SYS_madvise, -1};
static const int irrelevant[] = {SYS_reboot, -1};

static void install_list(const int *calls, unsigned listed, unsigned others, int by_prctl) {
    struct sock_filter code[128], *at = code;
    *at++ =
        (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr));
    for (; *calls >= 0; calls++) {
        *at++ = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, *calls, 0, 1);
        *at++ = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, listed);
    }
    *at++ = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, others);
    struct sock_fprog program = {at - code, code};
    CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    CHECK(by_prctl ? !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program)
                   : !syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program));
}

/* As long as a filter may be, and it allows everything. */
static void install_long(void) {
    static struct sock_filter code[BPF_MAXINSNS];
    for (unsigned i = 0; i < BPF_MAXINSNS; i++)
        code[i] = (struct sock_filter)BPF_STMT(BPF_LD | BPF_IMM, ~i);
    code[BPF_MAXINSNS - 1] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){BPF_MAXINSNS, code}));
}

static void *confine_thread(void *calls) {
    install_list(calls, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW, 0);
    return NULL;
}

static void install_in_another_thread(const int *calls) {
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, confine_thread, (void *)calls));
    pthread_join(thread, NULL);
}

static void install_filter(const char *kind) {
    if (!strcmp(kind, "no-masks"))
        install_list((int[]){SYS_rt_sigprocmask, -1}, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW,
                     0);
    else if (!strcmp(kind, "no-links")) /* which the loader reads only for the agent's sake */
        install_list((int[]){SYS_readlinkat,
#ifdef SYS_readlink
                             SYS_readlink,
#endif
                             -1},
                     SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW, 0);
    else if (!strcmp(kind, "allow-list"))
        install_list(needed, SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS, 0);
    else if (!strcmp(kind, "deny-list"))
        install_list(risky, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW, 1);
    else if (!strcmp(kind, "errno"))
        install_list(risky, SECCOMP_RET_ERRNO | EPERM, SECCOMP_RET_ALLOW, 0);
    else if (!strcmp(kind, "harmless"))
        install_list(irrelevant, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW, 1);
    else if (!strcmp(kind, "dispensable"))
        install_list(dispensable, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW, 0);
    else if (!strcmp(kind, "long"))
        install_long();
    else if (!strcmp(kind, "other-thread"))
        install_in_another_thread(risky);
    else if (!strcmp(kind, "nothing-yet"))
        CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    else
        CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT));
}
