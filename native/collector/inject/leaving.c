#include "leaving.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "agent_file.h"
#include "base/own_processes.h"
#include "base/procfs.h"
#include "knock.h"

#define GUARD_NAME "forktail-guard"
#define PID_LIMIT (1u << 22)
#define DEEPEST_TREE 64
#define PATIENCE_NS (3 * SECOND_NS)

/* Shared with the guard. A pid that has passed to a stranger costs only a look at its maps. */
static struct notes {
    pid_t guard;
    bool are_done;
    uint8_t pids[PID_LIMIT / 8];
} *notes;
static uint64_t own_token;

void leaving_note(pid_t pid) {
    if (notes)
        notes->pids[pid % PID_LIMIT / 8] |= 1 << pid % 8;
}

static bool is_of_tree(pid_t pid) {
    struct proc_stat stat;
    for (int depth = 0; depth < DEEPEST_TREE && pid > 0; depth++, pid = stat.parent) {
        if (notes->pids[pid % PID_LIMIT / 8] >> pid % 8 & 1)
            return true;
        if (!procfs_stat(pid, 0, &stat))
            break;
    }
    return false;
}

static bool is_ours(const struct door *door) {
    return (door->token ? door->token : door->unfinished) == own_token;
}

/* Another recording may have taken it over while it was being stopped. */
static enum cause call_detach(void *context) {
    struct visit *visit = context;
    filters_read(&visit->filters, &visit->hold);
    return visit_find_door(visit) && is_ours(&visit->door)
               ? knock(visit, &(struct door_call){.command = DOOR_DETACH}, NULL)
               : CAUSE_NONE;
}

/* Returns whether it had the hooks, and there is any point in looking again. */
static bool leave(pid_t pid) {
    struct visit visit;
    struct proc_stat stat;
    if (!procfs_stat(pid, 0, &stat) || stat.exits_silently)
        return false;
    enum cause cause = visit_init(&visit, pid);
    bool has_hooks = !cause && is_ours(&visit.door);
    if (has_hooks) {
        leaving_note(pid);
        visit_count_filters(&visit);
        /* A vfork child's hooks are its parent's, whose other threads are running. */
        cause = procfs_shares_memory(pid, &stat) ? TRY_AGAIN
                                                 : hold_during(&visit.hold, call_detach, &visit);
    }
    visit_deinit(&visit);
    return has_hooks && (!cause || cause == TRY_AGAIN || cause == CAUSE_UNRESPONSIVE);
}

/* A process may fork just before it is left, so the last round is one that finds none. */
void leaving_now(void) {
    uint64_t deadline = now_ns() + PATIENCE_NS;
    for (bool found = true; found && now_ns() < deadline;) {
        found = false;
        DIR *list = procfs_list(0);
        for (pid_t pid; (pid = procfs_next(list));)
            found |= pid != getpid() && is_of_tree(pid) && leave(pid);
    }
    notes->are_done = true;
}

static _Noreturn void be_guard(int fd, void (*clean_up)(void)) {
    guard_pid = getpid();
    prctl(PR_SET_NAME, GUARD_NAME);
    close_all_but((int[]){fd, agent_file_descriptor()}, 2);
    char byte;
    while (read(fd, &byte, 1) < 0 && errno == EINTR)
        ;
    if (!notes->are_done) {
        clean_up();
        leaving_now();
    }
    _exit(0);
}

/* It forks twice, since our own children are taken for the command's. */
void leaving_guard(uint64_t token, void (*clean_up)(void)) {
    int ends[2];
    own_token = token;
    agent_file_descriptor();
    notes = mmap(NULL, sizeof *notes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t middle = notes == MAP_FAILED || pipe2(ends, O_CLOEXEC) ? -1 : fork();
    if (middle < 0)
        fail(STATUS_CANNOT_RECORD, "cannot start the guard");
    if (!middle) {
        pid_t guard = fork();
        if (!guard)
            be_guard(ends[0], clean_up);
        notes->guard = guard;
        _exit(0);
    }
    close(ends[0]);
    waitpid(middle, NULL, 0);
    guard_pid = notes->guard;
}
