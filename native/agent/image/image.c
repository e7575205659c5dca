#include "image.h"

#include "base/sandbox.h"
#include "channel.h"
#include "config.h"

struct image idle_image;
struct image *image = &idle_image;
struct lineage lineage;
bool image_is_wiped_by_kernel = true;

bool image_knows_its_filters(long count) {
    return sandbox_reconcile(count - config.seccomp_filters);
}

void image_stop_recording(void) {
    STORE(image->ticket, TICKET_OFF);
}

bool image_is_mine(void) {
    return image->connected && SYS(getpid) == image->pid;
}

bool image_is_followed(void) {
    if (!lineage.has_started)
        image_begin();
    return lineage.is_followed &&
           (config.flags & CONFIG_FOLLOW_FORK || SYS(getpid) == lineage.ancestor_pid);
}

bool image_can_tell(void) {
    return image_begin() || (lineage.is_followed && !channel_pids_differ);
}

void image_post(enum notice_type type, int value, const char *first, char *const *rest) {
    if (!image_is_followed())
        return;
    int pid = SYS(getpid);
    if (pid < 0 &&
        type != NOTICE_STATUS) /* forbidden by a filter; the parent will give the status */
        pid = image->pid;
    /* Where the page is not wiped, the child of an inline fork has passed for its parent. */
    if (!image_is_wiped_by_kernel && !image->has_lent_memory && image->connected && pid > 0 &&
        pid != image->pid && !channel_pids_differ)
        channel_post(NOTICE_UNRECORDED, pid, CAUSE_UNSEEN_FORK, 0, NULL, NULL);
    /* A child that has not begun borrows its parent's segment, while its pid makes sense there. */
    bool borrows = !LOAD(image->ticket);
    if (borrows && !channel_pids_differ && SYS(getppid) == lineage.ancestor_pid &&
        channel_post(type, pid, value, 0, first, rest))
        return;
    if (borrows)
        image_begin();
    channel_post(type, pid, value, 0, first, rest);
}
