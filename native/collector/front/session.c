#include "session.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/recording_folder.h"
#include "folder.h"
#include "resume.h"
#include "targets.h"

#define NOT_EXECUTABLE 126
#define NOT_FOUND 127
#define MOST_REFUSALS 3
#define LAUNCH_IT "launch it under forktail, or record it with --cpu"

struct session session = {.status = -1};
static struct words refusals;
static char *socket_path, *unwritten;

static const char *refusal(char *line) {
    static const char *const causes[][2] = {
        {"static", "it is statically linked; record it with --cpu, or link it dynamically"},
        {"ptrace-denied", "ptrace is denied; run forktail with sudo, or give it CAP_SYS_PTRACE"},
        {"seccomp", "its seccomp filter forbids it; record it with --cpu"},
        {"yama", "Yama forbids it; run forktail with sudo"},
        {"debugger", "a debugger or a tracer has it; detach that first"},
        {"not-ported", "forktail cannot call into a process of its architecture; " LAUNCH_IT},
        {"musl", "it uses musl; " LAUNCH_IT},
        {"old-kernel", "the kernel is too old; " LAUNCH_IT},
        {"no-safe-point", "no thread was at a safe point; attach again, or " LAUNCH_IT},
        {"unresponsive", "one of its threads did not stop in time; try again"},
    };
    const char *pid = strsep(&line, " "), *code = line ? strsep(&line, " ") : "";
    const char *cause =
        formatted("%s%s%s; " LAUNCH_IT, code, line && *line ? ": " : "", line ? line : "");
    for (size_t i = 0; i < COUNT_OF(causes); i++)
        cause = strcmp(code, causes[i][0]) ? cause : causes[i][1];
    return formatted("the agent cannot enter process %s (%s): %s", pid, targets_name(pid), cause);
}

static const char *explain(int status, const char *cause) {
    const char *program = *request.command, *rest;
    if (after_prefix(cause, "machine: "))
        return "--all needs perf events for every CPU; run forktail with sudo, or CAP_PERFMON";
    if ((rest = after_prefix(cause, "token: ")))
        return rest;
    if (after_prefix(cause, "refused: "))
        return refusals.count ? *refusals.items : "the agent could enter no process";
    if (after_prefix(cause, "attach: "))
        return "there is no process left to attach to";
    if (status == NOT_FOUND && access(program, F_OK))
        return formatted("%s: command not found", program);
    if (status == NOT_FOUND && strchr(program, '/'))
        return formatted("%s: its interpreter or loader was not found", program);
    if (status == NOT_FOUND)
        return formatted("%s: command not found; for the file here, write ./%s", program, program);
    if (status == NOT_EXECUTABLE && (rest = after_prefix(cause, "exec: ")))
        return formatted("%s: cannot be run: %s", program, rest);
    return formatted("%s: %s", session.folder, cause);
}

static _Noreturn void abandon(int status, const char *message) {
    if (socket_path)
        unlink(socket_path);
    folder_abandon(session.folder);
    say(message);
    _exit(status);
}

static void begin(const char *pids) {
    session.has_started = sscanf(pids, "%d %d", &session.command, &session.collector) == 2;
    for (size_t i = 0; !request.quiet && i < MIN(refusals.count, MOST_REFUSALS); i++)
        say(refusals.items[i]);
    if (!request.quiet && !*request.command && !request.to_fds && isatty(STDERR_FILENO))
        say(formatted("recording into %s; Ctrl-C ends it", session.folder));
}

static void conclude(void) {
    const char *folder = session.folder;
    if ((request.to || request.to_fds) && !folder_has_recording(folder)) {
        if (!session.has_finished)
            say(formatted("the collector has ended early: %s; what was sent until then can be read",
                          unwritten ? unwritten : "it was killed"));
        if (!resume_offer(folder) && !session.has_finished)
            folder_remove(folder);
    } else if (unwritten) {
        say(formatted("part of %s could not be written: %s", folder, unwritten));
    } else if (!session.has_finished) {
        say(formatted("the collector was killed; %s has what it wrote until then", folder));
    } else if (!request.quiet) {
        say(formatted("recorded %s; copy it to your workstation for forktail report", folder));
    }
}

static void take_line(char *rest) {
    const char *word = strsep(&rest, " ");
    rest = rest ? rest : "";
    if (!strcmp(word, "starting")) {
        session.command = atoi(rest);
    } else if (!strcmp(word, "started")) {
        begin(rest);
    } else if (!strcmp(word, "exited")) {
        session.status = atoi(rest);
    } else if (!strcmp(word, "refused") && refusals.count < MOST_REFUSALS) {
        words_add(&refusals, refusal(rest));
    } else if (!strcmp(word, "socket")) {
        socket_path = copy_string(rest);
    } else if (!strcmp(word, "unwritten") && !unwritten) {
        unwritten = copy_string(rest);
    } else if (!strcmp(word, "waiting")) {
        say("the command has ended; waiting for its descendants. Ctrl-C ends the recording, and "
            "--wait-timeout sets a limit");
    } else if (!strcmp(word, "relay") || (!strcmp(word, "sent") && request.to && !request.quiet)) {
        say(rest);
    } else if (!strcmp(word, "finished")) {
        session.has_finished = true;
        conclude();
    } else if (!strcmp(word, "error")) {
        int status = strtol(rest, &rest, 10);
        if (!session.has_started)
            abandon(status, explain(status, rest + 1));
        unwritten = copy_string(rest + 1);
    }
}

bool session_read(int fd) {
    static char lines[2048];
    static size_t held;
    ssize_t size = read(fd, lines + held, sizeof lines - held);
    if (size < 0 && errno == EINTR)
        return true;
    held += MAX(size, 0);
    for (char *end; (end = memchr(lines, '\n', held));) {
        *end++ = 0;
        take_line(lines);
        memmove(lines, end, held -= end - lines);
    }
    if (size > 0)
        return true;
    session.has_started |= session.command != 0;
    if (!session.has_started)
        abandon(STATUS_CANNOT_RECORD, "the collector ended before the command could start");
    if (!session.has_finished && socket_path)
        unlink(socket_path);
    if (!session.has_finished)
        conclude();
    session.collector = 0;
    return false;
}
