/* sandbox container ROOT PROGRAM...   as a container runtime would start it
 * sandbox filter KIND PROGRAM...      under one of filters.h's
 * sandbox yama SCOPE PROGRAM...       with ptrace denied, and that setting on show
 *
 * Every mount is in a namespace of its own. */
#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "processes/filters.h"

#define USER 4242

/* Those of the calls that Docker's default profile refuses which a profiler might think of, and
 * ptrace, which it refuses on older kernels. */
static const int refused[] = {SYS_ptrace,
                              SYS_process_vm_readv,
                              SYS_process_vm_writev,
                              SYS_perf_event_open,
                              SYS_bpf,
                              SYS_userfaultfd,
                              SYS_kcmp,
                              SYS_unshare,
                              SYS_setns,
                              SYS_mount,
                              SYS_umount2,
                              SYS_pivot_root,
                              SYS_keyctl,
                              SYS_add_key,
                              SYS_mbind,
                              SYS_move_pages,
                              SYS_reboot,
                              SYS_init_module,
                              SYS_open_by_handle_at,
                              -1};

static void own_mounts(int other_namespaces) {
    CHECK(!unshare(CLONE_NEWNS | other_namespaces));
    CHECK(!mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
}

static void enter_container(const char *root) {
    own_mounts(CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS);
    int status, pid = fork();
    if (pid) {
        CHECK(waitpid(pid, &status, 0) == pid);
        _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
    }
    CHECK(!mount(root, root, NULL, MS_BIND, NULL) && !chdir(root));
    CHECK(!mount("proc", "proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL));
    CHECK(!syscall(SYS_pivot_root, ".", ".") && !umount2(".", MNT_DETACH) && !chdir("/"));
    CHECK(!mount(NULL, "/", NULL, MS_BIND | MS_REMOUNT | MS_RDONLY, NULL));
    CHECK(!setgroups(0, NULL) && !setgid(USER) && !setuid(USER));
    install_list(refused, SECCOMP_RET_ERRNO | EPERM, SECCOMP_RET_ALLOW, 0);
}

static void pretend_yama(const char *scope) {
    own_mounts(0);
    CHECK(!mount("tmpfs", "/proc/sys/kernel", "tmpfs", 0, NULL) &&
          !mkdir("/proc/sys/kernel/yama", 0755));
    CHECK(dprintf(creat("/proc/sys/kernel/yama/ptrace_scope", 0644), "%s\n", scope) > 0);
    install_list((int[]){SYS_ptrace, -1}, SECCOMP_RET_ERRNO | EPERM, SECCOMP_RET_ALLOW, 0);
}

int main(int argc, char **argv) {
    CHECK(argc > 3);
    if (!strcmp(argv[1], "container"))
        enter_container(argv[2]);
    else if (!strcmp(argv[1], "filter"))
        install_filter(argv[2]);
    else
        pretend_yama(argv[2]);
    CHECK(!execv(argv[3], argv + 3));
}
