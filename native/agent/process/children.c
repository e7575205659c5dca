/* Starting children and learning how they ended. The kernel tells the collector of both where perf
 * events are allowed, but it gives neither arguments nor exit statuses. */
#include <sched.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arch/stubs.h"
#include "base/arena.h"
#include "channel.h"
#include "elf/object.h"
#include "environment.h"
#include "image.h"
#include "raw_forks.h"
#include "tracing/emit.h"

pid_t _Fork(void);

static pid_t fork_with(pid_t (*real)(void)) {
    bool heard = image_can_tell();
    uint64_t before = sys_now_ns();
    image->has_forked = true;
    pid_t child = real();
    if (child > 0 && heard)
        channel_post(NOTICE_CHILD, child, image->pid, before, NULL, NULL);
    return child;
}

EXPORT pid_t fork(void) {
    return fork_with(NEXT(fork));
}

/* Before glibc 2.34 no program refers to it. */
EXPORT pid_t _Fork(void) {
    pid_t child = fork_with(NEXT(_Fork));
    if (!child)
        image_after_fork();
    return child;
}

void *route_vfork(const uintptr_t *arguments) {
    (void)arguments;
    image_begin();
    image->has_lent_memory = true;
    emit_before_vfork();
    return NEXT(vfork);
}

void *route_clone(const uintptr_t *arguments) {
    static void *real;
    image_begin();
    image->has_forked = true;
    image->has_lent_memory |= (arguments[2] & CLONE_VM) != 0;
    void *wrapper = raw_fork_for_clone(arguments);
    return wrapper ? wrapper : next_function(&real, "clone");
}

static int spawn_with(__typeof__(posix_spawn) *real, pid_t *pid, const char *path,
                      const posix_spawn_file_actions_t *actions,
                      const posix_spawnattr_t *attributes, char *const argv[], char *const envp[]) {
    bool heard = image_can_tell();
    struct passage passage = passage_plan(envp, true);
    void *room = PASSAGE_ROOM(passage);
    uint64_t before = sys_now_ns();
    pid_t child = 0;
    int error = real(&child, path, actions, attributes, argv, passage_build(&passage, room));
    if (error == E2BIG && passage_lighten(&passage))
        error = real(&child, path, actions, attributes, argv, passage_build(&passage, room));
    passage_release(&passage, room);
    if (!error && pid)
        *pid = child;
    if (!error && heard &&
        !image->connected) /* or the segment's owner would be taken for the parent */
        channel_post(NOTICE_CHILD, child, image->pid, before, NULL, NULL);
    if (!error && heard)
        channel_post(NOTICE_EXEC, child, passage.cause, before, path, argv);
    return error;
}

#define SPAWN_HOOK(name)                                                                           \
    EXPORT int name(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,       \
                    const posix_spawnattr_t *attributes, char *const argv[], char *const envp[]) { \
        return spawn_with(NEXT(name), pid, path, actions, attributes, argv, envp);                 \
    }

SPAWN_HOOK(posix_spawn)
SPAWN_HOOK(posix_spawnp)

/* system and popen read `environ` themselves. Where that lacks our variables, a copy stands in for
 * the length of the call. Another thread may be reading the copy, so it is never unmapped; the next
 * call uses it again. */
struct stand_in {
    char **original;
    char **copy;
};

static struct spare_room {
    size_t size;
    char bytes[];
} *spare_room;

static struct stand_in stand_in_begin(void) {
    bool heard = image_can_tell();
    struct stand_in stand_in = {environ, NULL};
    struct passage passage = passage_plan(stand_in.original, true);
    /* There is no second try here. Linux allows a quarter of the stack's limit for all strings. */
    if (passage.filters.text_bytes > sys_limit(RLIMIT_STACK) / 8)
        passage_lighten(&passage);
    /* We never learn the shell's pid, and without perf events nobody else would tell of it. */
    if (passage.preload && sys_limit(RLIMIT_FSIZE) < SEGMENT_FIRST_WINDOW)
        passage.cause = CAUSE_FILE_SIZE_LIMIT;
    if (heard && passage.cause)
        channel_post(NOTICE_UNRECORDED, 0, passage.cause, 0, NULL, NULL);
    if (!passage.room)
        return stand_in;
    struct spare_room *room = __atomic_exchange_n(&spare_room, NULL, __ATOMIC_ACQ_REL);
    if ((!room || room->size < passage.room) && (room = arena_map(sizeof *room + 2 * passage.room)))
        room->size = 2 * passage.room;
    if (room)
        environ = stand_in.copy = (char **)passage_build(&passage, room->bytes);
    return stand_in;
}

static void stand_in_end(struct stand_in stand_in) {
    if (stand_in.copy && SWAP_IF(environ, stand_in.copy, stand_in.original))
        STORE(spare_room, (struct spare_room *)stand_in.copy - 1);
}

EXPORT int system(const char *command) {
    struct stand_in stand_in = stand_in_begin();
    int status = NEXT(system)(command);
    stand_in_end(stand_in);
    return status;
}

EXPORT FILE *popen(const char *command, const char *mode) {
    struct stand_in stand_in = stand_in_begin();
    FILE *stream = NEXT(popen)(command, mode);
    stand_in_end(stand_in);
    return stream;
}

static void post_status(pid_t child, int status) {
    if (child > 0 && (WIFEXITED(status) || WIFSIGNALED(status)) && image_can_tell())
        channel_post(NOTICE_REAPED, child, status, 0, NULL, NULL);
}

typedef pid_t waiter(pid_t pid, int *status, int options, void *usage);

static pid_t wait_with(waiter *real, pid_t pid, int *status, int options, void *usage) {
    int own = 0, *place = status ? status : &own;
    pid_t child = real(pid, place, options, usage);
    if (child > 0)
        post_status(child, *place);
    return child;
}

/* By their symbols: a header may make either name stand for the other width of time. */
#define WAIT_HOOKS(kind, four, three)                                                \
    EXPORT waiter kind##_wait4 __asm__(four);                                        \
    pid_t kind##_wait4(pid_t pid, int *status, int options, void *usage) {           \
        static void *real;                                                           \
        return wait_with(next_function(&real, four), pid, status, options, usage);   \
    }                                                                                \
    EXPORT pid_t kind##_wait3(int *status, int options, void *usage) __asm__(three); \
    pid_t kind##_wait3(int *status, int options, void *usage) {                      \
        return kind##_wait4(-1, status, options, usage);                             \
    }

WAIT_HOOKS(plain, "wait4", "wait3")
#if ARCH_HAS_TIME64_NAMES
WAIT_HOOKS(wide, "__wait4_time64", "__wait3_time64")
#endif

/* Not through wait4, which is no cancellation point in musl, nor in glibc before 2.31. */
EXPORT pid_t waitpid(pid_t pid, int *status, int options) {
    return wait_with((void *)NEXT(waitpid), pid, status, options, NULL);
}

EXPORT pid_t wait(int *status) {
    return waitpid(-1, status, 0);
}

EXPORT int waitid(idtype_t type, id_t id, siginfo_t *info, int options) {
    int result = NEXT(waitid)(type, id, info, options);
    if (result == 0 && info && info->si_code == CLD_EXITED)
        post_status(info->si_pid, (info->si_status & 0xff) << 8);
    else if (result == 0 && info && (info->si_code == CLD_KILLED || info->si_code == CLD_DUMPED))
        post_status(info->si_pid, info->si_status);
    return result;
}
