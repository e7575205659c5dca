/* Every exec entry. glibc's variants call each other directly, so each needs its own hook. They may
 * run in a vfork child or a signal handler. */
#include "exec.h"

#include <fcntl.h>
#include <stdarg.h>
#include <unistd.h>

#include "base/arena.h"
#include "elf/object.h"
#include "ending.h"
#include "environment.h"
#include "heap/memcheck/watchpoints.h"
#include "image/channel.h"
#include "image/image.h"
#include "questions.h"
#include "scan/scan.h"

enum lookup { BY_PATH, BY_SEARCH, BY_DESCRIPTOR, BY_FOLDER };

struct target {
    enum lookup lookup;
    const char *path;
    int fd;
    int flags;
};

int execveat(int fd, const char *path, char *const argv[], char *const envp[], int flags);

static __typeof__(execve) *real_for(enum lookup lookup) {
    return lookup == BY_PATH ? NEXT(execve) : NEXT(execvpe);
}

void exec_prepare(void) {
    real_for(BY_PATH);
    real_for(BY_SEARCH);
}

static int call_libc(struct target target, char *const argv[], char *const envp[]) {
    switch (target.lookup) {
    case BY_PATH:
    case BY_SEARCH:
        return real_for(target.lookup)(target.path, argv, envp);
    case BY_DESCRIPTOR:
        return NEXT(fexecve)(target.fd, argv, envp);
    default: /* glibc has the wrapper only from 2.34 */
        return NEXT(syscall)(__NR_execveat, target.fd, target.path, argv, envp, target.flags);
    }
}

/* Shells and Python try each folder of PATH in turn, and each try would cost a scan. */
static bool is_hopeless(struct target target) {
    long result = target.lookup == BY_PATH ? SYS(faccessat, AT_FDCWD, target.path, F_OK) : 0;
    return result == -ENOENT || result == -ENOTDIR || result == -EFAULT;
}

static int execute(struct target target, char *const argv[], char *const envp[]) {
    struct passage passage = passage_plan(envp, false);
    bool announced = !is_hopeless(target), mine = false;
    if (announced) {
        watchpoints_leave();
        image_post(NOTICE_EXEC, passage.cause, target.path, argv);
        if ((mine = image_is_mine()))
            STORE(segment->leaving, 1);
        ending_scan((struct departure){NULL, target.path, argv, envp});
        questions_before_exec();
    }
    void *room = PASSAGE_ROOM(passage);
    int result = call_libc(target, argv, passage_build(&passage, room));
    if (errno == E2BIG && passage_lighten(&passage)) {
        image_post(NOTICE_EXEC_FAILED, 0, NULL, NULL);
        image_post(NOTICE_EXEC, passage.cause, target.path, argv);
        result = call_libc(target, argv, passage_build(&passage, room));
    }
    passage_release(&passage, room);
    if (mine) {
        scan_retract();
        STORE(segment->leaving, 0);
    }
    if (announced)
        image_post(NOTICE_EXEC_FAILED, 0, NULL, NULL);
    return result;
}

EXPORT int execve(const char *path, char *const argv[], char *const envp[]) {
    return execute((struct target){BY_PATH, path, 0, 0}, argv, envp);
}

EXPORT int execvpe(const char *file, char *const argv[], char *const envp[]) {
    return execute((struct target){BY_SEARCH, file, 0, 0}, argv, envp);
}

EXPORT int fexecve(int fd, char *const argv[], char *const envp[]) {
    return execute((struct target){BY_DESCRIPTOR, "", fd, 0}, argv, envp);
}

EXPORT int execveat(int fd, const char *path, char *const argv[], char *const envp[], int flags) {
    return execute((struct target){BY_FOLDER, path, fd, flags}, argv, envp);
}

EXPORT int execv(const char *path, char *const argv[]) {
    return execve(path, argv, environ);
}

EXPORT int execvp(const char *file, char *const argv[]) {
    return execvpe(file, argv, environ);
}

static int execute_list(struct target target, const char *first, va_list rest, bool has_envp) {
    size_t count = 1;
    va_list counter;
    va_copy(counter, rest);
    for (const char *argument = first; argument; argument = va_arg(counter, const char *))
        count++;
    va_end(counter);
    char *argv[count];
    argv[0] = (char *)first;
    for (size_t i = 1; i < count; i++)
        argv[i] = va_arg(rest, char *);
    return execute(target, argv, has_envp ? va_arg(rest, char *const *) : environ);
}

#define LIST_HOOK(name, lookup, has_envp)                                                      \
    EXPORT int name(const char *path, const char *first, ...) {                                \
        va_list rest;                                                                          \
        va_start(rest, first);                                                                 \
        int result = execute_list((struct target){lookup, path, 0, 0}, first, rest, has_envp); \
        va_end(rest);                                                                          \
        return result;                                                                         \
    }

LIST_HOOK(execl, BY_PATH, false)
LIST_HOOK(execlp, BY_SEARCH, false)
LIST_HOOK(execle, BY_PATH, true)
