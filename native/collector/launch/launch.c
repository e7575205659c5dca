#include "launch.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/options.h"
#include "chunks.h"
#include "images/leftovers.h"
#include "ptrace/seccomp.h"
#include "send/settings.h"
#include "tracing/clock.h"
#include "tracing/filters.h"

static void add_selectors(FILE *out, char sign, char **selectors) {
    for (; options.select_in_agent && *selectors; selectors++)
        fprintf(out, ";%c%s", sign, *selectors);
}

char *launch_configuration(const struct listener_address *address) {
    char *variable;
    size_t size;
    FILE *out = open_memstream(&variable, &size);
    fprintf(out, CONFIG_VARIABLE "=%llx;%x;%lx;%x;%lx;%x;%llx;%s;%s",
            (unsigned long long)address->token, geteuid(), labs(seccomp_count(getpid())),
            options.follow_fork * CONFIG_FOLLOW_FORK | options.follow_exec * CONFIG_FOLLOW_EXEC |
                options.heap * CONFIG_HEAP | options.memcheck * CONFIG_MEMCHECK |
                options.holders * CONFIG_HOLDERS | (*options.rules ? CONFIG_EVENTS : 0) |
                clock_uses_ticks() * CONFIG_TICKS |
                (options.background && getpid() == 1) * CONFIG_IS_INIT,
            (unsigned long)(MIN(options.buffer_bytes, SEGMENT_MAX_BYTES) / CHUNK_BYTES),
            options.sample_bytes, (unsigned long long)wall_clock_distance(), address->path,
            options.preload);
    add_selectors(out, '+', options.only);
    add_selectors(out, '-', options.skip);
    for (char **rule = options.rules; *rule; rule++)
        fprintf(out, ";%s", *rule);
    filters_configure(out);
    if (fclose(out) || size >= CONFIG_MAX_BYTES) {
        errno = E2BIG;
        fail(STATUS_CANNOT_RECORD, "cannot pass on so many selectors, globs and filters");
    }
    return variable;
}

static void add_agent_to_environment(const struct listener_address *address) {
    char *preloads;
    size_t size;
    FILE *out = open_memstream(&preloads, &size);
    fputs(options.preload, out);
    char *list = getenv("LD_PRELOAD");
    /* Inside another recording, its agent makes way for ours. */
    for (char *entry = list ? strtok(strdup(list), ": ") : NULL; entry; entry = strtok(NULL, ": "))
        if (!strstr(entry, "/" AGENT_FILE))
            fprintf(out, ":%s", entry);
    if (fclose(out) || putenv(launch_configuration(address)) || setenv("LD_PRELOAD", preloads, 1))
        fail(STATUS_CANNOT_RECORD, "cannot set the environment");
}

/* systemd-tmpfiles passes over a folder that is locked. This one stays so until we exit. */
static void lock_agent_folder(void) {
    const char *name = options.preload ? strstr(options.preload, "/forktail-agent-") : NULL;
    if (!name)
        return;
    char *folder = strndup(options.preload, strchrnul(name + 1, '/') - options.preload);
    flock(open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC), LOCK_SH | LOCK_NB);
    free(folder);
}

int launch_failure_status(int error) {
    return error == ENOENT || error == ENOTDIR ? 127 : 126;
}

static _Noreturn void become_command(int go_fd, int failure_fd, const sigset_t *mask,
                                     void (*on_child)(int)) {
    char byte;
    if (read(go_fd, &byte, 1) != 1)
        _exit(STATUS_CANNOT_RECORD); /* the collector has said why */
    signal(SIGCHLD, on_child);
    sigprocmask(SIG_SETMASK, mask, NULL);
    execvp(*options.command, options.command);
    int error = errno;
    _exit(write(failure_fd, &error, sizeof error) < 0 ? STATUS_CANNOT_RECORD
                                                      : launch_failure_status(error));
}

static int resume_at(void *place) {
    longjmp(*(jmp_buf *)place, 1);
}

/* A child that sends no signal at its exit is passed over by wait. libc's clone, unlike the system
 * call, keeps libc's idea of the pid right; the child then jumps back to its copy of our stack. */
static NOINLINE pid_t fork_unseen(void) {
    _Alignas(16) char stack[16384];
    jmp_buf place;
    return setjmp(place) ? 0 : clone(resume_at, stack + sizeof stack, 0, &place);
}

pid_t launch_fork_detached(void) {
    if (getpid() == 1) /* which adopts every orphan */
        return fork_unseen();
    pid_t middle = fork();
    if (middle > 0)
        waitpid(middle, NULL, 0);
    if (middle)
        return middle;
    pid_t child = fork();
    if (child < 0)
        fail(STATUS_CANNOT_RECORD, "cannot start the collector");
    if (child)
        _exit(0);
    return 0;
}

/* Returns true in the command. */
static bool detach_collector(void) {
    pid_t result = launch_fork_detached();
    if (result < 0)
        fail(STATUS_CANNOT_RECORD, "cannot start the collector");
    return result;
}

void launch_prepare(struct launch *launch, const struct listener_address *address) {
    if (options.preload)
        add_agent_to_environment(address);
    sigset_t all, mask;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &mask);
    void (*on_child)(int) = signal(SIGCHLD, SIG_DFL);
    int go[2], failure[2];
    if (pipe2(go, O_CLOEXEC) || pipe2(failure, O_CLOEXEC))
        fail(STATUS_CANNOT_RECORD, "cannot start the command");

    pid_t pid = getpid();
    if (!options.background)
        prctl(PR_SET_CHILD_SUBREAPER, 1); /* so that daemons stay ours to wait for */
    if (options.background ? detach_collector() : (pid = fork()) == 0) {
        close(go[1]);
        become_command(go[0], failure[1], &mask, on_child);
    }
    if (pid < 0)
        fail(STATUS_CANNOT_RECORD, "cannot start the command");
    *launch = (struct launch){pid, go[1], failure[0]};
    /* A pipe that we held open would keep its reader waiting after the program had closed it. */
    close_all_but((int[]){go[1], failure[0], report_fd, sending.in_fd, sending.out_fd}, 5);
    lock_agent_folder();
}

int launch_release(struct launch *launch) {
    int error = 0;
    if (write(launch->go_fd, "", 1) == 1 && read(launch->failure_fd, &error, sizeof error) < 0)
        error = errno;
    close(launch->go_fd);
    close(launch->failure_fd);
    if (error)
        leftovers_close();
    return error;
}
