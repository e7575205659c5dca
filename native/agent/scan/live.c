#include "live.h"

#include <linux/prctl.h>
#include <sched.h>
#include <sys/wait.h>

#include "base/proc.h"
#include "base/sandbox.h"
#include "image/channel.h"
#include "image/image.h"
#include "scan.h"
#include "shared_roots.h"
#include "unforked.h"
#include "unwind/modules.h"
#include "world/memory.h"

enum { CLOSE_RANGE = 436, UNSHARE_FIRST = 2 }; /* missing from older headers */

struct request {
    uint32_t serial;
    const struct world *world;
    const uintptr_t *words;
    size_t word_count;
    struct proc_status status;
    const struct unforked *unforked;
    size_t unforked_count;
    bool saves_all;     /* of the shared memory */
    bool has_all_roots; /* as they were when the threads stood still */
};

static long close_from(unsigned first, unsigned flags) {
    return SYS_PADDED(CLOSE_RANGE, first, ~0u, flags, 0, 0, 0, 0);
}

/* In the middle of a realloc, a block's contents are in memory that no table knows. They are safe
 * if all such memory is a root. */
static void scan_and_tell(const struct request *request) {
    uint64_t began = sys_now_ns();
    enum cause blind = channel_blind;
    if (!blind && scan_would_cut_resize())
        channel_blind = CAUSE_BUSY_IN_ALLOCATOR;
    segment->live_scan_cause =
        scan_world(request->serial, request->world, request->words, request->word_count,
                   request->status.swapped, request->has_all_roots);
    channel_blind = blind;
    segment->live_scan_ns = sys_now_ns() - began;
    segment->live_scan_end = channel_log_end();
    STORE(segment->live_scan, request->serial);
}

/* If memory runs short, the copy is to go and not the program. */
static void volunteer_for_oom(void) {
    int fd = sys_open_to_write(PROC_SELF "oom_score_adj");
    if (fd >= 0) {
        SYS(write, fd, "1000", 4);
        SYS(close, fd);
    }
}

/* A copy that held the program's sockets open would keep their peers waiting. From Linux 5.9 it
 * never has any. Returns as fork does. */
static long make_copy(struct request *request) {
    struct image original = *image;
    bool shares = close_from(~0u, UNSHARE_FIRST << 8) == -EINVAL;
    if (!sandbox_allows(__NR_wait4, (long[6]){0}) || !sandbox_allows(__NR_exit, (long[6]){0}) ||
        memory_may_stall || world_children_go_elsewhere())
        return -ENOSYS;
    /* Before that same version, a fork could take pages from under a device that is using them. */
    if ((request->unforked_count && !shares) ||
        !unforked_lift(request->unforked, request->unforked_count))
        return -ENOSYS;
    struct shared_roots shared = shared_roots_save(request->status.swapped, request->saves_all);
    struct range saved = shared.mapping;
    long copy = request->saves_all && !shared.is_whole
                    ? -ENOMEM
                    : SYS(clone, CLONE_UNTRACED | (shares ? CLONE_FILES : 0));
    if (copy) {
        if (saved.begin)
            SYS(munmap, saved.begin, saved.end - saved.begin);
        unforked_restore(request->unforked, request->unforked_count);
        return copy;
    }
    request->has_all_roots = shared.is_whole;
    SYS(prctl, PR_SET_NAME, SCAN_HELPER_NAME);
    if (shares && close_from(0, UNSHARE_FIRST) < 0)
        SYS(exit, 0);
    for (long fd = 0; !shares && fd < request->status.descriptor_room; fd++)
        SYS(close, fd);
    volunteer_for_oom();
    *image = original;
    image->pid = SYS(getpid);
    image->is_copy = true;
    modules_begin_copy();
    return 0;
}

enum cause live_scan(struct door_call *call, const struct world *world, const void *payload) {
    if (!image->connected || LOAD(image->ticket) == TICKET_OFF)
        return CAUSE_SKIPPED;
    if (image->scanning || live_scan_reap(false) ||
        (!call->insists && !channel_blind && scan_would_cut_resize()))
        return CAUSE_BUSY_IN_ALLOCATOR;
    struct request request = {call->scan = scan_next_serial(),
                              world,
                              .unforked = payload,
                              .unforked_count = call->unforked_count,
                              .saves_all = call->saves_all,
                              .has_all_roots = true};
    request.words = (const uintptr_t *)(request.unforked + request.unforked_count);
    request.word_count =
        (call->payload_bytes - call->unforked_count * sizeof(struct unforked)) / sizeof(uintptr_t);
    int error = proc_read_status(PROC_SELF "status", &request.status);
    if (error)
        return error == -EPERM && sandbox_active() ? CAUSE_SECCOMP : proc_failure(error);
    image->has_forked |= call->may_copy;
    long copy = call->may_copy ? make_copy(&request) : -ENOSYS;
    if (copy > 0)
        image->copy = copy;
    else
        scan_and_tell(&request);
    if (!copy)
        SYS(exit, 0);
    return CAUSE_NONE;
}

bool live_scan_reap(bool by_force) {
    int copy = image->copy;
    if (!copy)
        return false;
    /* Until it is reaped its pid is nobody else's, so it is looked for before it is killed. */
    long result = SYS(wait4, copy, NULL, __WALL | WNOHANG);
    if (!result && by_force && SYS(kill, copy, SIGKILL) == 0)
        while ((result = SYS(wait4, copy, NULL, __WALL)) == -EINTR)
            ;
    if (result)
        image->copy = 0;
    return !result;
}
