#include "targets.h"

#include <errno.h>
#include <ftw.h>
#include <stdlib.h>
#include <string.h>

#define OPEN_FOLDERS 16

static char status[4096];
static struct words *members;

static bool read_status(const char *pid) {
    strcpy(status, "\n");
    return read_file(formatted("/proc/%s/status", pid), status + 1, sizeof status - 1) > 0;
}

static const char *field(const char *name) {
    char *label = formatted("\n%s:\t", name), *at = strstr(status, label);
    at = at ? at + strlen(label) : "";
    return formatted("%.*s", (int)strcspn(at, "\n"), at);
}

const char *targets_name(const char *pid) {
    read_status(pid);
    return field("Name");
}

pid_t targets_checked_pid(const char *pid) {
    pid += strspn(pid, "0");
    if (!read_status(pid))
        REFUSE("there is no process %s; pgrep finds one by its name", pid);
    char *who = formatted("process %s (%s)", pid, field("Name")), byte;
    if (*field("State") == 'Z' && !strcmp(field("Threads"), "1"))
        REFUSE("%s is a zombie: it has ended, and its parent %s has not reaped it", who,
               field("PPid"));
    /* The same test as for perf events. */
    if (readlink(formatted("/proc/%s/exe", pid), &byte, 1) < 0 && errno == EACCES) {
        unsigned owner = 0;
        sscanf(field("Uid"), "%*u %u", &owner);
        REFUSE("%s %s; %s", who,
               owner == geteuid() ? "has privileges or is not dumpable"
                                  : formatted("belongs to user %u", owner),
               geteuid() ? "run forktail with sudo" : "give forktail CAP_SYS_PTRACE");
    }
    return atoi(field("Tgid"));
}

static int add_members(const char *path, const struct stat *file, int type, struct FTW *place) {
    (void)file, (void)type;
    FILE *list = strcmp(path + place->base, "cgroup.procs") ? NULL : fopen(path, "re");
    for (pid_t pid; list && fscanf(list, "%d", &pid) == 1;)
        if (pid && pid != getpid()) /* 0 is one outside our pid namespace */
            words_add(members, formatted("--pid=%d", pid));
    if (list)
        fclose(list);
    return 0;
}

void targets_add_cgroup(struct words *plan, const char *path) {
    static const char *const roots[] = {"", "/sys/fs/cgroup/", "/sys/fs/cgroup/unified/",
                                        "/sys/fs/cgroup/perf_event/"};
    for (size_t i = 0; *path && i < COUNT_OF(roots); i++) {
        char *folder = realpath(formatted("%s%s", roots[i], path), NULL);
        if (!folder || access(formatted("%s/cgroup.procs", folder), F_OK))
            continue;
        words_add(members = plan, formatted("--cgroup=%s", folder));
        nftw(folder, add_members, OPEN_FOLDERS, FTW_PHYS);
        return;
    }
    REFUSE("%s is not a cgroup; /proc/PID/cgroup names that of a process", path);
}
