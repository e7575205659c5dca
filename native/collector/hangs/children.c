/* Which children a wait is for. */
#include <linux/sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "owners.h"

enum { ANY, BY_PID, BY_GROUP, BY_PIDFD, VFORKED }; /* the first four as for waitid */

struct choice {
    int by;
    pid_t id; /* in the waiter's namespace */
};

/* Read once, and from all of /proc, since the tree may have grown since it was surveyed. */
static struct kin {
    pid_t pid, parent;
} *everybody;
static size_t count, capacity;

static void list_everybody(void) {
    DIR *list = procfs_list(0);
    struct proc_stat stat;
    for (pid_t pid; (pid = procfs_next(list));) {
        RESERVE(everybody, capacity, count + 1);
        if (procfs_stat(pid, 0, &stat))
            everybody[count++] = (struct kin){pid, stat.parent};
    }
}

static bool is_in_vfork(const struct waiter *waiter) {
    uint32_t flags = waiter_is_in(waiter, CLONE) ? *waiter->call.arguments : 0;
    if (waiter_is_in(waiter, CLONE3))
        read_memory(waiter->call.tid, *waiter->call.arguments, &flags, sizeof flags);
    return flags & CLONE_VFORK || waiter_is_in(waiter, VFORK);
}

static pid_t pid_of_pidfd(const struct waiter *waiter, int fd) {
    char name[24], text[512];
    snprintf(name, sizeof name, "fdinfo/%d", fd);
    thread_read_proc(waiter->thread, name, text, sizeof text);
    const char *line = strstr(text, "\nPid:");
    return line ? atoi(line + strlen("\nPid:")) : 0;
}

static bool is_chosen(pid_t child, struct choice choice, int depth) {
    struct proc_stat stat;
    switch (choice.by) {
    case BY_PID: /* a pool may have a thread for each of a thousand children */
        return (depth ? namespace_id(child, NS_PID, depth, child) : child) == choice.id;
    case BY_GROUP:
        return namespace_id(child, NS_GROUP, depth, getpgid(child)) == choice.id;
    case BY_PIDFD:
        return child == choice.id;
    case VFORKED:
        return procfs_stat(child, 0, &stat) && procfs_shares_memory(child, &stat);
    default:
        return true;
    }
}

void find_children(struct waiter *waiter) {
    const uintptr_t *arguments = waiter->call.arguments;
    pid_t tid = waiter->thread->tid, first = *arguments;
    struct choice choice = {VFORKED, 0};
    unsigned flags = 0;
    if (waiter_is_in(waiter, WAIT4) || waiter_is_in(waiter, WAITPID)) {
        choice = (struct choice){first > 0 ? BY_PID : first == -1 ? ANY : BY_GROUP, abs(first)};
        flags = arguments[2];
    } else if (waiter_is_in(waiter, WAITID)) {
        choice = (struct choice){first, arguments[1]};
        flags = arguments[3];
    } else if (!is_in_vfork(waiter)) {
        return;
    }
    int depth = namespace_depth(tid);
    if (choice.by == BY_GROUP && !choice.id) { /* its own, which may be of an outer namespace */
        choice.id = getpgid(tid);
        depth = 0;
    } else if (choice.by == BY_PIDFD) {
        choice.id = pid_of_pidfd(waiter, choice.id);
    }
    waiter->kind = choice.by == VFORKED ? "vfork" : "child";
    waiter->is_open = choice.by != BY_PID && flags & __WALL; /* a tracer waits for others too */
    if (!everybody)
        list_everybody();
    for (const struct kin *it = everybody; it < everybody + count; it++)
        if (it->parent == waiter->thread->process->pid && is_chosen(it->pid, choice, depth))
            waiter_add_owner(waiter, it->pid);
}
