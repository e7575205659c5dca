#include "ending.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/proc.h"
#include "channel.h"
#include "elf/object.h"
#include "image.h"
#include "libc/libc.h"
#include "questions.h"
#include "scan/scan.h"

static bool has_last_handler;

static void post_status(int code) {
    image_post(NOTICE_STATUS, (code & 0xff) << 8, NULL, NULL);
}

/* All that exit has left to do is to flush the streams, which must not wait behind the collector.
 */
static void after_exit_handlers(int code, void *unused) {
    (void)unused;
    post_status(code);
    if (!has_last_handler)
        return;
    scan_for_leaks((struct departure){.through = NEXT(exit)});
    if (questions_is_init()) {
        libc_flush_at_exit();
        questions_before_end(true);
        NEXT(_exit)(code);
    }
}

/* A handler that is registered late runs early. Destructors run after all of the program's. */
__attribute__((destructor)) static void after_late_exit_handlers(void) {
    if (has_last_handler)
        return;
    scan_for_leaks((struct departure){.through = NEXT(exit)});
    if (questions_is_init()) {
        libc_flush_at_exit();
        questions_before_end(false);
    }
}

static void after_quick_exit_handlers(void) {
    scan_for_leaks((struct departure){.through = NEXT(quick_exit)});
    questions_before_end(true);
}

void ending_init(void) {
    /* A fork leaves the handlers' lock as it was, perhaps with a thread that is no longer there. */
    if (agent_came_late && !proc_has_execed())
        return;
    has_last_handler = libc_watch_exit(after_exit_handlers) && !agent_came_late;
    libc_watch_quick_exit(after_quick_exit_handlers);
}

void ending_now(int code) {
    post_status(code);
    scan_for_leaks((struct departure){0});
    questions_before_end(true);
}

EXPORT void _exit(int code) {
    ending_now(code);
    NEXT(_exit)(code);
    __builtin_unreachable();
}

EXPORT void _Exit(int code) {
    _exit(code);
}
