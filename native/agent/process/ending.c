#include "ending.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/proc.h"
#include "channel.h"
#include "elf/object.h"
#include "image.h"
#include "scan/scan.h"

static bool has_last_handler;

static void post_status(int code) {
    image_post(NOTICE_STATUS, (code & 0xff) << 8, NULL, NULL);
}

static void after_exit_handlers(int code, void *unused) {
    (void)unused;
    post_status(code);
    if (has_last_handler)
        scan_for_leaks((struct departure){.through = NEXT(exit)});
}

/* A handler that is registered late runs early. Destructors run after all of the program's. */
__attribute__((destructor)) static void after_late_exit_handlers(void) {
    if (!has_last_handler)
        scan_for_leaks((struct departure){.through = NEXT(exit)});
}

static void after_quick_exit_handlers(void) {
    scan_for_leaks((struct departure){.through = NEXT(quick_exit)});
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
}

EXPORT void _exit(int code) {
    ending_now(code);
    NEXT(_exit)(code);
    __builtin_unreachable();
}

EXPORT void _Exit(int code) {
    _exit(code);
}

/* glibc ends the calling process from inside, where no hook sees it. */
EXPORT int daemon(int keep_folder, int keep_files) {
    ending_now(0);
    int result = NEXT(daemon)(keep_folder, keep_files);
    if (image_is_mine())
        scan_retract();
    image_begin();
    return result;
}
