#include "delivery.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/chunk.h"
#include "base/options.h"
#include "base/recording_folder.h"
#include "launch/signals.h"
#include "output/chunk_folders.h"
#include "output/overflow.h"
#include "send/link.h"
#include "send/send.h"
#include "send/settings.h"
#include "send/spool.h"
#include "send/unsent.h"
#include "waiting.h"

#define TIMEOUT_NS (10 * SECOND_NS)
/* If no relay has ever taken it, the recording is as well off here. */
#define UNREACHED_TIMEOUT_NS (2 * SECOND_NS)
#define SAY_WAITING_NS SECOND_NS

static bool is_delivered(void) {
    return spool.is_closed && spool_is_empty();
}

/* When to give up on a wait that began then. */
static uint64_t deadline_of(uint64_t began, uint64_t *limit) {
    *limit = sending.timeout_ns != NEVER ? sending.timeout_ns
             : *link_status.folder       ? TIMEOUT_NS
                                         : UNREACHED_TIMEOUT_NS;
    return MAX(began, link_status.progress_at) + *limit;
}

/* A program that runs on needs its disk. */
static bool save_the_rest(void) {
    bool runs_on = options.target != LAUNCH || waiting_poll(false)->descendants_alive;
    for (send_refill(); spool.oldest; send_refill())
        if (!spool_save(runs_on))
            return false;
    return unsent_sync();
}

/* Word of the Ctrl-C that ended the command may come after its exit. So one counts only from the
 * time when it is offered. A service manager may follow its SIGTERM with SIGKILL, so the rest goes
 * to the disk as soon as the relay stalls. */
static void wait_for_relay(void) {
    uint64_t began = now_ns(), offer_at = began + SAY_WAITING_NS, limit;
    bool has_said = false, has_saved = false;
    while (!is_delivered() && !link_status.has_given_up && signals_interrupted_at < offer_at) {
        uint64_t now = now_ns(), deadline = deadline_of(began, &limit);
        uint64_t save_at = deadline - limit + SAY_WAITING_NS;
        if (now >= deadline)
            return;
        if (!has_saved && (has_saved = now >= save_at))
            save_the_rest();
        if (!has_said && (has_said = now >= offer_at))
            report("relay waiting for %s to take the last %llu KiB, until it has made no progress "
                   "for %g s; Ctrl-C gives up, and --relay-timeout sets the limit",
                   sending.label, (unsigned long long)(spool_backlog() + 1023) / 1024, limit / 1e9);
        deadline = MIN(deadline, MIN(has_said ? NEVER : offer_at, has_saved ? NEVER : save_at));
        loop_run(MIN(deadline, signals_forward()));
    }
}

static void hang_up(void) {
    link_close();
    if (!*link_status.trouble)
        sprintf(link_status.trouble, "%s has not answered in time", sending.label);
}

/* A chunk is named only when the next begins, since it needs the binaries of the one before. */
static bool begin_chunk_here(void) {
    if (files_fd != recording_fd) {
        close(files_fd);
        chunk_folders_publish();
    }
    return (files_fd = chunk_folders_draft()) >= 0;
}

static bool write_here(const uint8_t *frame) {
    struct frame_head head;
    frame_read_head(frame, &head);
    const uint8_t *at = frame + FRAME_HEAD_BYTES, *end = at + head.size;
    char name[256], copy[256];
    uint64_t offset;
    switch (head.type) {
    case FRAME_METADATA:
        wire_take_text(&at, name);
        wire_take_text(&at, copy);
        return folder_write_metadata(name, copy, at, end - at);
    case FRAME_PACKETS:
        offset = wire_take(&at, 8);
        wire_take_text(&at, name);
        return folder_write(name, offset, at, end - at);
    case FRAME_BINARY:
        strcpy(name, binary_copy_name(wire_take(&at, 4)));
        wire_take(&at, 8);
        offset = wire_take(&at, 8);
        return folder_write(name, offset, at, end - at);
    case FRAME_CHUNK:
        at += 3 * 8;
        return begin_chunk_here() && folder_write_metadata("trace", "metadata.copy", at, end - at);
    case FRAME_CARRY:
        chunk_folders_carry(files_fd, wire_take(&at, 4));
        return true;
    default:
        return true;
    }
}

/* For a file that has the whole recording. Without room for both, it stays as it is. */
static bool unpack_here(const char *folder) {
    static const char *const parts[] = {"trace",         "events",      "binaries",
                                        "metadata.copy", "events.copy", ".chunk-draft"};
    if (unsent_each(write_here)) {
        if (this_chunk.serial) {
            chunk_folders_publish();
            chunk_folders_close();
        }
        unsent_remove();
        return true;
    }
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        folder_remove(formatted("%s/%s", folder, parts[i]));
    return false;
}

static void report_loss(const char *folder, int error, uint64_t ended_at) {
    unsigned long long events = 0;
    for (const struct frame *frame = spool.oldest; frame; frame = frame->next)
        events += frame->events;
    if (!spool.oldest)
        report("relay %s; the last %llu KiB of the recording were written to %s, but may be lost: "
               "%s",
               link_status.trouble, (unsigned long long)(spool_backlog() + 1023) / 1024, folder,
               strerror(error));
    else
        report("relay %s; nor can the rest be kept in %s: %s. What was written in the last %.1f s "
               "of the recording is lost: %zu KiB with %llu events, and the verdicts of processes "
               "that ended then. Next time, give -o a disk with room",
               link_status.trouble, folder, strerror(error),
               (ended_at - MIN(spool.oldest->added_at, ended_at)) / 1e9,
               (spool.bytes + 1023) / 1024, events);
}

static void deliver(const char *folder) {
    const char *where = sending.host ? "" : ", on the device";
    uint64_t ended_at = now_ns();
    link_hurry();
    wait_for_relay();
    hang_up();
    /* A receiver that was lost may have written more than it could acknowledge. */
    bool has_none = !spool.acknowledged && (!*link_status.folder || link_status.was_refused);
    if (is_delivered())
        report("sent %s has the recording as %s", sending.label, link_status.folder);
    else if (!save_the_rest())
        report_loss(folder, errno, ended_at);
    else if (has_none && unpack_here(folder))
        report("relay %s; the recording is in %s instead%s", link_status.trouble, folder, where);
    else
        report("relay %s; the last %llu KiB of the recording are kept in %s%s", link_status.trouble,
               (unsigned long long)(spool_backlog() + 1023) / 1024, folder, where);
    if (unsent.last == unsent.base) /* not one frame fitted */
        unsent_remove();
    if (unsent.fd >= 0) /* which unlocks it, though the command may run on */
        close(unsent.fd);
}

void delivery_finish(void) {
    if (!sending.is_on)
        return;
    const char *folder = send_close();
    deliver(folder);
    if (overflow_total())
        report("relay the spool was full, and %llu events were left out; raise --spool, or give "
               "-o a disk with room",
               (unsigned long long)overflow_total());
    rmdir(folder); /* if it is empty */
}

static void add_nothing(void) {}

bool delivery_resume(void) {
    uint64_t began = now_ns(), limit, deadline;
    spool_adopt_file();
    link_init(add_nothing);
    link_hurry();
    while (!is_delivered() && !link_status.has_given_up &&
           now_ns() < (deadline = deadline_of(began, &limit)))
        loop_run(deadline);
    hang_up();
    return is_delivered();
}
