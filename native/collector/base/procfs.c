#include "procfs.h"

#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define PF_EXITING 0x4
#define PF_FORKNOEXEC 0x40
#define PF_KTHREAD 0x200000
#define STATUS_BYTES 16384

/* The numbers of proc_pid_stat(5). */
enum { PARENT = 4, FLAGS = 9, USER = 14, SYSTEM, THREADS = 20, START = 22, EXTENT, RESIDENT };
enum { CODE_START = 26, CODE_END, STACK_START, EXIT_SIGNAL = 38, PROCESSOR, FIELDS };

bool procfs_stat(pid_t pid, pid_t tid, struct proc_stat *stat) {
    char name[40] = "stat", text[1024];
    if (tid)
        snprintf(name, sizeof name, "task/%d/stat", tid);
    read_proc(pid, name, text, sizeof text);
    char *open = strchr(text, '('), *at = strrchr(text, ')');
    if (!open || !at || strlen(at) < 4)
        return false;
    *stat = (struct proc_stat){.state = at[2]};
    snprintf(stat->name, sizeof stat->name, "%.*s", (int)(at - open - 1), open + 1);
    uint64_t field[FIELDS];
    at += 3;
    for (int i = PARENT; i < FIELDS; i++)
        field[i] = strtoull(at, &at, 10);

    struct timespec boot;
    clock_gettime(CLOCK_BOOTTIME, &boot);
    uint64_t tick = SECOND_NS / sysconf(_SC_CLK_TCK), now = now_ns();
    uint64_t age = boot.tv_sec * SECOND_NS + boot.tv_nsec - field[START] * tick;
    stat->parent = field[PARENT];
    stat->is_exiting = field[FLAGS] & PF_EXITING;
    stat->is_kernels = field[FLAGS] & PF_KTHREAD;
    stat->has_execed = !(field[FLAGS] & PF_FORKNOEXEC);
    stat->threads = field[THREADS];
    stat->cpu_ns = (field[USER] + field[SYSTEM]) * tick;
    stat->system_ns = field[SYSTEM] * tick + tick / 2; /* the field is rounded down */
    stat->started = age < now ? now - age : 1;
    stat->cpu = field[PROCESSOR];
    stat->extent = field[EXTENT];
    stat->resident = field[RESIDENT] * getpagesize();
    stat->exits_silently = !field[EXIT_SIGNAL];
    stat->layout = field[CODE_START];
    if (stat->layout > LAYOUT_HIDDEN)
        stat->layout = hash_step(hash_step(stat->layout, field[CODE_END]), field[STACK_START]);
    return true;
}

static const char *last_word(const char *status, const char *field) {
    char start[32];
    snprintf(start, sizeof start, "\n%s:", field);
    const char *line = strstr(status, start), *end = line ? strchr(line + 1, '\n') : NULL;
    return end ? memrchr(line, '\t', end - line) : NULL;
}

long procfs_status_number(pid_t pid, const char *field, long otherwise) {
    char status[STATUS_BYTES];
    read_proc(pid, "status", status, sizeof status);
    const char *word = last_word(status, field);
    return word ? atol(word) : otherwise;
}

static uint64_t signal_set(const char *status, const char *field) {
    const char *word = last_word(status, field);
    return word ? strtoull(word, NULL, 16) : 0;
}

struct proc_signals procfs_signals(pid_t tid) {
    char status[STATUS_BYTES];
    read_proc(tid, "status", status, sizeof status);
    return (struct proc_signals){signal_set(status, "SigPnd") | signal_set(status, "ShdPnd"),
                                 signal_set(status, "SigBlk"), signal_set(status, "SigIgn"),
                                 signal_set(status, "SigCgt")};
}

bool procfs_has_children(pid_t pid, pid_t tid) {
    char name[40], text[2];
    snprintf(name, sizeof name, "task/%d/children", tid);
    return read_proc(pid, name, text, sizeof text) > 0;
}

bool procfs_runs_other_abi(pid_t tid) {
    char header[EI_NIDENT];
    return read_proc(tid, "exe", header, sizeof header) > EI_CLASS &&
           header[EI_CLASS] != (sizeof(long) == 8 ? ELFCLASS64 : ELFCLASS32);
}

bool procfs_shares_memory(pid_t pid, const struct proc_stat *stat) {
    enum { SAME_MEMORY = 1 }; /* KCMP_VM */
    struct proc_stat parent;
    long order = stat->has_execed ? 1 : syscall(SYS_kcmp, pid, stat->parent, SAME_MEMORY, 0, 0);
    if (order >= 0)
        return !order;
    return procfs_stat(stat->parent, 0, &parent) && parent.extent == stat->extent &&
           (parent.state == 'D' || (parent.threads > 1 && now_ns() - stat->started < SECOND_NS));
}

DIR *procfs_list(pid_t pid) {
    char path[32] = "/proc";
    if (pid)
        snprintf(path, sizeof path, "/proc/%d/task", pid);
    return opendir(path);
}

pid_t procfs_next(DIR *list) {
    if (!list)
        return 0;
    for (struct dirent *entry; (entry = readdir(list));)
        if (atoi(entry->d_name) > 0)
            return atoi(entry->d_name);
    closedir(list);
    return 0;
}
