#include "spawns.h"

#include <spawn.h>

#include "base/proc.h"
#include "elf/rebind.h"
#include "environment.h"
#include "image/channel.h"
#include "image/clock.h"
#include "image/image.h"
#include "reaping.h"

typedef __typeof__(posix_spawn) spawner;

/* The last of its pids is the one in its own namespace. Returns 0 if there is no telling. */
static NOINLINE pid_t pid_behind(int pidfd) {
    char path[48], buffer[96];
    struct text text = {path, sizeof path, 0};
    text_add(&text, PROC_SELF "fdinfo/");
    text_add_number(&text, pidfd);
    struct lines lines;
    pid_t pid = 0;
    if (!lines_open(&lines, path, buffer, sizeof buffer))
        return 0;
    for (const char *line, *value; (line = lines_next(&lines));)
        if ((value = text_after(line, channel_pids_differ ? "NSpid:" : "Pid:")))
            for (pid_t next; (next = text_number(&value, 10));)
                pid = next;
    lines_close(&lines);
    return pid;
}

/* `handle` gets the child's pid, or with `is_pidfd` a descriptor for it. */
static int spawn_with(spawner *real, bool is_pidfd, int *handle, const char *path,
                      const posix_spawn_file_actions_t *actions,
                      const posix_spawnattr_t *attributes, char *const argv[], char *const envp[]) {
    bool heard = image_can_tell();
    struct passage passage = passage_plan(envp, true);
    void *room = PASSAGE_ROOM(passage);
    uint64_t before = clock_stamp();
    int own, *place = handle || is_pidfd ? handle : &own;
    reaping_pause(); /* libc reaps a child whose exec has failed */
    int error = real(place, path, actions, attributes, argv, passage_build(&passage, room));
    bool has_failed = error;
    if (error == E2BIG && passage_lighten(&passage)) {
        reaping_note_failed_spawn(true);
        error = real(place, path, actions, attributes, argv, passage_build(&passage, room));
    }
    if (error)
        reaping_note_failed_spawn(true);
    reaping_resume(has_failed);
    passage_release(&passage, room);
    pid_t child = error || !heard || !place ? 0 : is_pidfd ? pid_behind(*place) : *place;
    if (child && !image->connected) /* or the segment's owner would be taken for the parent */
        channel_post(NOTICE_CHILD, child, image->pid, before, NULL, NULL);
    if (child)
        channel_post(NOTICE_EXEC, child, passage.cause, before, path, argv);
    return error;
}

#define SPAWN_HOOK(name, real, is_pidfd)                                                    \
    int name(int *handle, const char *path, const posix_spawn_file_actions_t *actions,      \
             const posix_spawnattr_t *attributes, char *const argv[], char *const envp[]) { \
        return spawn_with(real, is_pidfd, handle, path, actions, attributes, argv, envp);   \
    }

static spawner *with_pidfd[2];

/* clang-format off */
EXPORT SPAWN_HOOK(posix_spawn, NEXT(posix_spawn), false)
EXPORT SPAWN_HOOK(posix_spawnp, NEXT(posix_spawnp), false)
static SPAWN_HOOK(hook_pidfd_spawn, with_pidfd[0], true)
static SPAWN_HOOK(hook_pidfd_spawnp, with_pidfd[1], true)

/* They are not exported, since programs test for them, and glibc has them only from 2.39. */
void spawns_init(void) {
    /* clang-format on */
    struct rebinding list[] = {{.name = "pidfd_spawn", .hook = hook_pidfd_spawn},
                               {.name = "pidfd_spawnp", .hook = hook_pidfd_spawnp}};
    for (size_t i = 0; i < COUNT_OF(list); i++) {
        list[i].definition = definition_after_agent(list[i].name);
        if (!(list[i].real = with_pidfd[i] = definition_address(list[i].definition)))
            return;
    }
    if (rebind_symbols(list, COUNT_OF(list)))
        rebind_references(list, COUNT_OF(list));
}
