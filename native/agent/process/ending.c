#include "ending.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/proc.h"
#include "death.h"
#include "elf/object.h"
#include "image/channel.h"
#include "image/image.h"
#include "libc/libc.h"
#include "libc_exit.h"
#include "questions.h"
#include "reaping.h"
#include "tracing/tracepoints.h"

static bool has_last_handler;

static void post_status(int code) {
    image_post(NOTICE_STATUS, (code & 0xff) << 8, NULL, NULL);
}

void ending_scan(struct departure departure) {
    reaping_pause(); /* for the helper that stops the threads */
    scan_for_leaks(departure);
    reaping_resume(image->connected);
    death_await();
}

/* A fork child that ends without a word may have made an exec that no hook saw. */
static void scan_at_exit(struct departure departure) {
    ending_scan(departure);
    if (!reaping_tell_of_orphans() && departure.through && !LOAD(image->ticket))
        image_post(NOTICE_CHILDREN, CHILDREN_NONE, NULL, NULL);
}

/* All that exit has left to do is to flush the streams, which must not wait behind the collector.
 */
static void after_exit_handlers(int code, void *unused) {
    (void)unused;
    post_status(code);
    if (!has_last_handler)
        return;
    scan_at_exit((struct departure){.through = NEXT(exit)});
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
    if (image->by_attach && image_is_mine())
        tracepoints_look_for_lttng();
    scan_at_exit((struct departure){.through = NEXT(exit)});
    if (questions_is_init()) {
        libc_flush_at_exit();
        questions_before_end(false);
    }
}

static void after_quick_exit_handlers(void) {
    scan_at_exit((struct departure){.through = NEXT(quick_exit)});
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
    scan_at_exit((struct departure){0});
    questions_before_end(true);
}

static NOINLINE bool is_only_thread(void) {
    struct proc_status status;
    return !proc_read_status(PROC_SELF "status", &status) && status.threads == 1;
}

/* One without an image of its own has not allocated, and so has started no thread. */
void ending_of_thread(int code) {
    if (!image_is_followed() || SYS(gettid) != SYS(getpid))
        return;
    if (!image_is_mine())
        post_status(code);
    else if (is_only_thread())
        ending_now(code);
}

EXPORT void _exit(int code) {
    ending_now(code);
    NEXT(_exit)(code);
    __builtin_unreachable();
}

EXPORT void _Exit(int code) {
    _exit(code);
}
