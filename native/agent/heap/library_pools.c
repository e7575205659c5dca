/* The pools of libraries that can be told to take each block from malloc.
 *
 * Their code is inlined or bound inside the library, and their free lists hold stale pointers, so
 * hooks could not follow them. Each has a variable of the environment for leak checkers instead.
 * The agent answers getenv for it, and so needs no change to the environment, which children that
 * are not checked would inherit. That also serves a library that is linked statically or loaded
 * late.
 *
 * Safe in a signal handler, after fork and under threads. */
#include <stdlib.h>

#include "base/text.h"
#include "elf/object.h"
#include "image/image.h"
#include "image/watch.h"
#include "unknown.h"

enum answer { UNDECIDED, SWITCHED, LEFT_ALONE };

static void *real_getenv;

/* The first answer stands, also in a fork child: libstdc++ asks again for each type, and one type
 * may free what another has allocated. */
static bool is_switched(void) {
    static uint32_t answer;
    if (!LOAD(answer)) {
        bool is_checked = image_begin() && PEEK(image->ticket) != TICKET_OFF && !image->by_attach &&
                          PEEK(heap_mode) != HEAP_SAMPLED;
        (void)SWAP_IF(answer, UNDECIDED, is_checked ? SWITCHED : LEFT_ALONE);
    }
    return LOAD(answer) == SWITCHED;
}

/* GLib takes either sign in a word, and `all` for every word. */
static bool keeps_slices(const char *value) {
    return !text_matches("*always[-_]malloc*", value) && !text_equal(value, "all");
}

static NOINLINE char *answer_for_pool(const char *name, char *value) {
    if (text_equal(name, "GLIBCXX_FORCE_NEW"))
        return !value && is_switched() ? "1" : value;
    if (!text_equal(name, "G_SLICE") || !is_switched())
        return value;
    if (value && keeps_slices(value))
        unknown_note(UNKNOWN_POOL, name);
    return value ? value : "always-malloc";
}

/* Now, since a lookup at the first call would make system calls where getenv makes none. */
__attribute__((constructor)) static void find_getenv(void) {
    image_begin();
    if (object_agent())
        POKE(real_getenv, definition_address(definition_after_agent("getenv")));
}

EXPORT char *getenv(const char *name) {
    /* An ifunc resolver may call it before the agent is relocated. libc has no environment by then
     * either. */
    static const void *const volatile relocated = (const void *)&relocated;
    if (relocated != &relocated)
        return NULL;
    char *(*real)(const char *) = PEEK(real_getenv);
    char *value = (likely(real) ? real : NEXT(getenv))(name);
    return unlikely(*name == 'G') ? answer_for_pool(name, value) : value;
}
