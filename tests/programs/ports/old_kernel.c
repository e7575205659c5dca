/* old_kernel VERSION COMMAND...: runs a command for which whatever Linux has gained since VERSION,
 * and forktail uses, fails as it did then. Lists each such call in the file $REFUSED.
 *
 * A seccomp filter hands the calls to the parent, which can look behind their pointers. */
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sched.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "heap/common.h"

#define V(major, minor) ((major) * 100 + (minor))

#define ONLY_TIME64 V(99, 0) /* no version, but a new kernel without the calls for 32-bit time */

typedef const struct seccomp_notif *call;

static void *fetch(call call, int argument, void *bytes, size_t size) {
    struct iovec there = {(void *)call->data.args[argument], size};
    process_vm_readv(call->pid, &(struct iovec){bytes, size}, 1, &there, 1, 0);
    return bytes;
}

static int names_thread_self(call call) {
    return !strcmp(fetch(call, 1, (char[18]){0}, 17), "/proc/thread-self");
}

static int is_wipe(call call) {
    return call->data.args[2] == MADV_WIPEONFORK;
}

static int is_subreaper(call call) {
    return (int)call->data.args[0] == PR_SET_CHILD_SUBREAPER ||
           (int)call->data.args[0] == PR_GET_CHILD_SUBREAPER;
}

static int is_seize(call call) {
    return (int)call->data.args[0] == PTRACE_SEIZE;
}

static int waits_for_threads(call call) {
    return call->data.args[3] & __WALL;
}

static int is_sealing(call call) {
    return (int)call->data.args[1] == F_ADD_SEALS || (int)call->data.args[1] == F_GET_SEALS;
}

static int is_new_ioctl(call call) {
    unsigned request = call->data.args[1] & 0xffff;
    return request == ('f' << 8 | 16) || request == (0xff << 8 | 11); /* pagemap's, and pidfd's */
}

static int is_peer_pidfd(call call) {
    return (int)call->data.args[2] == 77;
}

/* Does the read itself, and takes out the bit that says that a page is the process's alone. */
static int reads_pagemap(call call) {
    char link[64], path[64] = "";
    uint64_t entries[512];
    sprintf(link, "/proc/%d/fd/%d", call->pid, (int)call->data.args[0]);
    if (readlink(link, path, sizeof path - 1) < 0 || !strstr(path, "/pagemap"))
        return 0;
    int fd = open(link, O_RDONLY);
    size_t size = call->data.args[2];
    CHECK(size <= sizeof entries && pread(fd, entries, size, call->data.args[3]) == (ssize_t)size);
    close(fd);
    for (size_t i = 0; i < size / 8; i++)
        entries[i] &= ~(1ull << 56);
    struct iovec there = {(void *)call->data.args[1], size};
    return process_vm_writev(call->pid, &(struct iovec){entries, size}, 1, &there, 1, 0) > 0;
}

#define ATTRIBUTES ((struct perf_event_attr *)fetch(call, 0, &(struct perf_event_attr){0}, 64))

static int chooses_clock(call call) {
    return ATTRIBUTES->use_clockid;
}

static int wants_build_ids(call call) {
    return ATTRIBUTES->build_id;
}

static int counts_losses(call call) {
    return ATTRIBUTES->read_format & 16;
}

static int inherits_a_read(call call) {
    return ATTRIBUTES->inherit && ATTRIBUTES->sample_type & PERF_SAMPLE_READ;
}

/* A call's number is 0 where that ABI had it all along, or has it not at all. Without an
 * error, the call returns its third argument. */
static const struct feature {
    const char *name;
    int since, number, i386_number, error;
    int (*applies)(call);
} features[] = {
    {"process_vm_readv", V(3, 3), SYS_process_vm_readv, 347, ENOSYS, NULL}, /* or configured out */
    {"subreaper", V(3, 4), SYS_prctl, 172, EINVAL, is_subreaper},
    {"seize", V(3, 4), SYS_ptrace, 26, EIO, is_seize},
    {"kcmp", V(3, 5), SYS_kcmp, 349, ENOSYS, NULL},
    {"memfd", V(3, 17), SYS_memfd_create, 356, ENOSYS, NULL},
    {"seals", V(3, 17), SYS_fcntl, 221, EINVAL, is_sealing},
    {"getrandom", V(3, 17), SYS_getrandom, 355, ENOSYS, NULL},
    {"thread-self", V(3, 17), SYS_openat, 295, ENOENT, names_thread_self},
    {"thread-self", V(3, 17), SYS_readlinkat, 305, ENOENT, names_thread_self},
    {"thread-self", V(3, 17), SYS_newfstatat, 300, ENOENT, names_thread_self},
    {"execveat", V(3, 19), SYS_execveat, 358, ENOSYS, NULL},
    {"perf-clock", V(4, 1), SYS_perf_event_open, 336, EINVAL, chooses_clock},
    {"exclusive-bit", V(4, 2), SYS_pread64, 180, 0, reads_pagemap},
    {"i386-sockets", V(4, 3), 0, 359, ENOSYS, NULL},
    {"i386-sockets", V(4, 3), 0, 362, ENOSYS, NULL},
    {"i386-sockets", V(4, 3), 0, 365, ENOSYS, NULL},
    {"i386-sockets", V(4, 3), 0, 370, ENOSYS, NULL},
    {"waitid-threads", V(4, 7), SYS_waitid, 284, EINVAL, waits_for_threads},
    {"statx", V(4, 11), SYS_statx, 383, ENOSYS, NULL},
    {"wipe-on-fork", V(4, 14), SYS_madvise, 219, EINVAL, is_wipe},
    {"time64", V(5, 1), 0, 403, ENOSYS, NULL},
    {"pidfd", V(5, 3), 434, 434, ENOSYS, NULL},
    {"clone3", V(5, 3), 435, 435, ENOSYS, NULL},
    {"openat2", V(5, 6), 437, 437, ENOSYS, NULL},
    {"close_range", V(5, 9), 436, 436, ENOSYS, NULL},
    {"perf-build-ids", V(5, 12), SYS_perf_event_open, 336, EINVAL, wants_build_ids},
    {"perf-losses", V(6, 0), SYS_perf_event_open, 336, EINVAL, counts_losses},
    {"peer-pidfd", V(6, 5), SYS_getsockopt, 0, ENOPROTOOPT, is_peer_pidfd},
    {"new-ioctls", V(6, 7), SYS_ioctl, 54, ENOTTY, is_new_ioctl},
    {"perf-inherited-reads", V(6, 12), SYS_perf_event_open, 336, EINVAL, inherits_a_read},
    {"time32", ONLY_TIME64, 0, 162, ENOSYS, NULL},
    {"time32", ONLY_TIME64, 0, 240, ENOSYS, NULL},
    {"time32", ONLY_TIME64, 0, 265, ENOSYS, NULL},
};
#define FEATURES (sizeof features / sizeof *features)

static int version;

static int number_of(const struct feature *feature, int is_i386) {
    bool is_absent =
        feature->since == ONLY_TIME64 ? version == ONLY_TIME64 : feature->since > version;
    return !is_absent ? 0 : is_i386 ? feature->i386_number : feature->number;
}

static int install_filter(void) {
    struct sock_filter code[8 + 4 * FEATURES], *at = code;
    *at++ = (struct sock_filter)BPF_STMT(BPF_LD | BPF_ABS, offsetof(struct seccomp_data, arch));
    struct sock_filter *choice = at++;
    for (int is_i386 = 0; is_i386 < 2; is_i386++) {
        *choice =
            (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, AUDIT_ARCH_I386, at - choice - 1, 0);
        *at++ = (struct sock_filter)BPF_STMT(BPF_LD | BPF_ABS, offsetof(struct seccomp_data, nr));
        for (const struct feature *each = features; each < features + FEATURES; each++) {
            if (!number_of(each, is_i386))
                continue;
            *at++ = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, number_of(each, is_i386), 0, 1);
            *at++ = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_USER_NOTIF);
        }
        *at++ = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW);
    }
    CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                   &(struct sock_fprog){at - code, code});
}

static void answer(int listener, FILE *refused) {
    struct seccomp_notif call = {0};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call))
        return;
    struct seccomp_notif_resp reply = {call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
    for (const struct feature *each = features; each < features + FEATURES && reply.flags; each++)
        if (number_of(each, call.data.arch == AUDIT_ARCH_I386) == call.data.nr &&
            (!each->applies || each->applies(&call))) {
            reply = (struct seccomp_notif_resp){call.id, call.data.args[2], -each->error, 0};
            fprintf(refused, "%s\n", each->name);
        }
    ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &reply);
}

int main(int argc, char **argv) {
    int major, minor, status,
        *listener = mmap(NULL, 4, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(argc > 2 && sscanf(argv[1], "%d.%d", &major, &minor) == 2);
    version = V(major, minor);
    FILE *refused = fopen(getenv("REFUSED"), "we");
    /* The child shares our descriptors until its exec. */
    pid_t child = syscall(SYS_clone, CLONE_FILES | CLONE_VFORK | SIGCHLD, 0, 0, 0, 0);
    if (!child) {
        CHECK((*listener = install_filter()) >= 0);
        CHECK(!execvp(argv[2], argv + 2));
    }
    struct pollfd watched[] = {{*listener, POLLIN, 0}, {syscall(434, child, 0), POLLIN, 0}};
    while (poll(watched, 2, -1) > 0 && !watched[1].revents)
        answer(*listener, refused);
    CHECK(waitpid(child, &status, 0) == child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
