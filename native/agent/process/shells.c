/* The functions in which libc starts a shell, with `environ` as it finds it, and reaps it. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>
#include <wordexp.h>

#include "base/arena.h"
#include "elf/object.h"
#include "environment.h"
#include "image/channel.h"
#include "image/image.h"
#include "reaping.h"

/* Where `environ` lacks our variables, a copy stands in for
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
    reaping_check();
    struct stand_in stand_in = stand_in_begin();
    int before = errno;
    errno = 0;
    int status = NEXT(system)(command), error = errno;
    stand_in_end(stand_in);
    /* Only errno tells a shell that never ran from one that did not find its command. */
    if ((status == -1 || status == 127 << 8) && error && error != EINTR && error != ECHILD)
        reaping_note_failed_spawn(false);
    reaping_check();
    errno = error ? error : before;
    return status;
}

EXPORT FILE *popen(const char *command, const char *mode) {
    struct stand_in stand_in = stand_in_begin();
    reaping_pause(); /* libc reaps a shell whose exec has failed */
    FILE *stream = NEXT(popen)(command, mode);
    if (!stream)
        reaping_note_failed_spawn(true);
    reaping_resume(!stream);
    stand_in_end(stand_in);
    return stream;
}

EXPORT int pclose(FILE *stream) {
    reaping_check();
    int status = NEXT(pclose)(stream);
    reaping_check();
    return status;
}

/* glibc assigns ${NAME=WORD} by setenv, which must find the program's own environment. If that
 * lacks our variables, the shell is a gap. musl leaves everything to a shell. */
static bool may_stand_in(const char *words, int flags) {
    if (LIBC_IS_MUSL)
        return true;
    int depth = 0;
    for (const char *at = words; *at; at++) {
        if (*at == '=' && depth)
            return false;
        depth += (at[0] == '$' && at[1] == '{') - (*at == '}' && depth);
    }
    return !(flags & WRDE_NOCMD) && (text_contains(words, "$(") || text_contains(words, "`"));
}

EXPORT int wordexp(const char *words, wordexp_t *result, int flags) {
    reaping_before_wordexp();
    struct stand_in stand_in = may_stand_in(words, flags) ? stand_in_begin() : (struct stand_in){0};
    int error = NEXT(wordexp)(words, result, flags);
    stand_in_end(stand_in);
    reaping_after_wordexp();
    return error;
}
