#include "channel.h"

#include <sys/mman.h>
#include <sys/resource.h>

#include "base/proc.h"
#include "base/sandbox.h"
#include "base/startup.h"
#include "base/sys.h"
#include "caller.h"
#include "clock.h"
#include "config.h"
#include "image.h"
#include "shared_file.h"

#define WINDOWS 14 /* enough for SEGMENT_MAX_BYTES */
/* The log never shrinks, and a collector that is dead never empties the slots. */
#define LOGGED_NOTICE_BYTES (16u << 20)

struct segment *segment;
enum cause channel_blind;

/* The file is sparse and has its full size from the start. Each window maps twice as much of it as
 * the one before, from its start, so pointers into earlier windows stay good. */
static char *windows[WINDOWS];
static uint32_t file_size, log_end;
static uint32_t reserved; /* how much of the file is sure to have room */

static char *window_for(uint32_t end) {
    unsigned index = 0;
    while (SEGMENT_FIRST_WINDOW << index < end)
        index++;
    if (!LOAD(windows[index])) {
        size_t size = SEGMENT_FIRST_WINDOW << index;
        /* An old size of 0 makes a second mapping, and needs no descriptor. */
        long window = size <= sys_limit(RLIMIT_AS) / 16
                          ? SYS(mremap, windows[0], 0, size, MREMAP_MAYMOVE)
                          : -ENOMEM;
        if (!sys_failed(window) && !SWAP_IF(windows[index], NULL, (char *)window))
            SYS(munmap, window, size);
    }
    return LOAD(windows[index]);
}

static COLD bool reserve(char *window, uint32_t end) {
    uint32_t before = LOAD(reserved);
    if (before < end && !shared_file_reserve(window + before, end - before))
        return false;
    if (before < end)
        (void)SWAP_IF(reserved, before, ALIGN_UP(end, page_size));
    return true;
}

void *channel_claim(size_t size, uint32_t *offset) {
    size = ALIGN_UP(size, 8);
    for (;;) {
        uint32_t begin = LOAD(log_end);
        /* The collector looks at the header after the last record. */
        uint32_t end = MIN(begin + size + sizeof(struct record), file_size);
        char *window = size <= file_size - begin ? window_for(end) : NULL;
        if (!window || (end > LOAD(reserved) && !reserve(window, end)))
            return NULL;
        struct record *record = (struct record *)(window + begin);
        bool mine = SWAP_IF(record->size, 0, size);
        uint32_t claimed = mine ? size : LOAD(record->size);
        if (claimed % 8 || claimed - 1 >= file_size - begin)
            return NULL; /* the program has written over the log */
        SWAP_IF(log_end, begin, begin + claimed);
        if (mine) {
            if (offset)
                *offset = begin;
            return record;
        }
    }
}

uint32_t channel_log_end(void) {
    return LOAD(log_end);
}

static void add_fields(struct text *text, char *const *fields) {
    for (; fields && *fields && text->length < text->capacity; fields++)
        text_add_field(text, *fields);
    if (fields && text->length == text->capacity) { /* a last field says that there was more */
        text->length -= sizeof CUT_MARK + 1;
        text_add_field(text, "");
        text_add_field(text, CUT_MARK);
    }
}

struct notice_head {
    enum notice_type type;
    int pid, value;
    uint64_t time_ns;
};

static void fill(struct notice *notice, struct notice_head head, const char *first,
                 char *const *rest) {
    struct text text = {notice->text, sizeof notice->text, 0};
    if (first)
        text_add_field(&text, first);
    add_fields(&text, rest);
    notice->type = head.type;
    notice->length = text.length;
    notice->pid = head.pid;
    notice->value = head.value;
    notice->time_ns = head.time_ns;
}

static bool post_in_slot(struct segment *target, struct notice_head head, const char *first,
                         char *const *rest) {
    for (size_t i = 0; i < COUNT_OF(target->notices); i++) {
        struct notice *notice = &target->notices[i];
        if (PEEK(notice->state) != NOTICE_FREE ||
            !SWAP_IF(notice->state, NOTICE_FREE, NOTICE_WRITING))
            continue;
        fill(notice, head, first, rest);
        STORE(notice->state, NOTICE_READY);
        FETCH_ADD(target->notices_posted, 1);
        return true;
    }
    return false;
}

/* A child that borrows the segment may claim in its log too, since claims go by the headers. */
static COLD bool post_in_log(struct segment *target, struct notice_head head, const char *first,
                             char *const *rest) {
    size_t size =
        first || rest ? sizeof(struct notice_record) : offsetof(struct notice_record, notice.text);
    struct notice_record *record =
        PEEK(target->logged_notice_bytes) < LOGGED_NOTICE_BYTES ? channel_claim(size, NULL) : NULL;
    if (!record)
        return false;
    fill(&record->notice, head, first, rest);
    channel_commit(&record->header, RECORD_NOTICE);
    FETCH_ADD(target->logged_notice_bytes, size);
    return true;
}

bool channel_post(enum notice_type type, int pid, int value, uint64_t time_ns, const char *first,
                  char *const *rest) {
    struct segment *target = segment;
    if (!target || LOAD(target->closed))
        return false;
    struct notice_head head = {type, pid, value, time_ns ? time_ns : clock_stamp()};
    /* The collector closes and then reads once more; we post and then look. One sees the other. */
    if (post_in_slot(target, head, first, rest) || post_in_log(target, head, first, rest))
        return !__atomic_load_n(&target->closed, __ATOMIC_SEQ_CST);
    FETCH_ADD(target->notices_dropped, 1);
    return false;
}

bool channel_misses_blocks;

void channel_note_blind(enum cause cause) {
    if (cause != CAUSE_LATE_START && cause != CAUSE_UNKNOWN_INHERITANCE)
        POKE(channel_misses_blocks, true);
    POKE(channel_blind, cause);
    POKE(segment->blind_cause, cause);
}

void channel_count_dropped(void) {
    FETCH_ADD(segment->dropped, 1);
    POKE(channel_misses_blocks, true);
    if (!PEEK(channel_blind))
        channel_note_blind(CAUSE_TABLE_FULL);
}

static enum cause cause_of(long error) {
    if (error == -EPERM && sandbox_active())
        return CAUSE_SECCOMP;
    return error == -EMFILE || error == -ENFILE || error == -ETOOMANYREFS ? CAUSE_DESCRIPTOR_LIMIT
           : error == -ENOMEM                                             ? CAUSE_MEMORY_LIMIT
                                                                          : CAUSE_NO_COLLECTOR;
}

bool channel_is_heard(void) {
    return segment && !LOAD(segment->closed) && caller_finds_collector();
}

/* Returns the size of the record. */
static uint32_t describe_image(struct segment *fresh, size_t room, const char *name,
                               const char *exe, int parent_pid) {
    struct image_record *record = (struct image_record *)fresh->log;
    struct text text = {record->text, room / 2, 0};
    text_add_field(&text, name);
    text_add_field(&text, exe);
    record->origin = image->by_fork     ? IMAGE_BY_FORK
                     : image->by_attach ? IMAGE_BY_ATTACH
                                        : IMAGE_BY_EXEC;
    if (record->origin == IMAGE_BY_EXEC) {
        text_add_field(&text, startup.exec_path);
        add_fields(&text, startup.argv);
    }
    record->header = (struct record){ALIGN_UP(sizeof *record + text.length, 8), RECORD_IMAGE};
    record->time_ns = clock_stamp();
    record->pid = SYS(getpid);
    record->parent_pid = parent_pid;
    record->length = text.length;
    fresh->is_narrow = sizeof(long) == 4;
    fresh->blind_cause = channel_blind;
    fresh->scan_cause = sandbox_active() ? CAUSE_SECCOMP : CAUSE_NONE;
    return record->header.size;
}

/* Returns the mapping, or -errno. */
static long map_segment(struct shared_file file) {
    long mapping = sys_map(NULL, SEGMENT_FIRST_WINDOW, PROT_READ | PROT_WRITE, MAP_SHARED, file.fd);
    if (sys_failed(mapping) || !file.is_plain ||
        shared_file_reserve((void *)mapping, SEGMENT_FIRST_WINDOW))
        return mapping;
    SYS(munmap, mapping, SEGMENT_FIRST_WINDOW);
    return -ENOSPC;
}

/* For when the queue for descriptors is full. `mapping` and `file` may become a room's. */
static long deliver_bare(struct hello hello, long *mapping, struct shared_file *file,
                         uint32_t used) {
    size_t head = offsetof(struct segment, closed);
    struct room room;
    if (caller_take_room(&room)) {
        memcpy((char *)room.mapping + head, (char *)*mapping + head, used - head);
        SYS(munmap, *mapping, SEGMENT_FIRST_WINDOW);
        *mapping = room.mapping;
        *file = (struct shared_file){-1, MIN(room.size, SEGMENT_MAX_BYTES), false};
        hello.room = room.number;
    } else if (config.uid == 0) {
        hello.address = (uintptr_t)*mapping;
    }
    return hello.room || hello.address ? caller_deliver(hello, -1) : -EAGAIN;
}

enum cause channel_connect(const char *name, const char *exe, int parent_pid) {
    /* Going past the limit would raise SIGXFSZ. */
    uint32_t size = ALIGN_DOWN(MIN(sys_limit(RLIMIT_FSIZE), SEGMENT_MAX_BYTES), page_size);
    if (size < SEGMENT_FIRST_WINDOW)
        return CAUSE_FILE_SIZE_LIMIT;
    struct shared_file file = shared_file_create(size);
    long mapping = file.fd < 0 ? file.fd : map_segment(file), result = mapping;
    uint32_t used = offsetof(struct segment, log);
    struct hello hello = {0};
    if (!sys_failed(mapping)) {
        struct segment *fresh = (struct segment *)mapping;
        used += describe_image(fresh, SEGMENT_FIRST_WINDOW - used, name, exe, parent_pid);
        hello.time_ns = ((struct image_record *)fresh->log)->time_ns;
        result = caller_deliver(hello, file.fd);
    }
    if (file.fd >= 0)
        SYS(close, file.fd);
    if (sys_failed(mapping))
        return file.is_plain && cause_of(mapping) == CAUSE_NO_COLLECTOR ? CAUSE_NO_SHARED_FILE
                                                                        : cause_of(mapping);
    if ((result == -EAGAIN || result == -ETOOMANYREFS) &&
        !deliver_bare(hello, &mapping, &file, used))
        result = 0;
    if (result < 0) {
        SYS(munmap, mapping, SEGMENT_FIRST_WINDOW);
        return cause_of(result);
    }

    /* An ancestor's windows stay mapped: a fork from a signal handler may return into a write. */
    memset(windows, 0, sizeof windows);
    windows[0] = (char *)mapping;
    file_size = file.size;
    reserved = file.is_plain ? SEGMENT_FIRST_WINDOW : file.size;
    log_end = used;
    STORE(segment, (struct segment *)mapping);
    return CAUSE_NONE;
}

void channel_let_go(void) {
    for (unsigned i = 0; i < WINDOWS; i++)
        if (windows[i])
            sys_map(windows[i], SEGMENT_FIRST_WINDOW << i, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1);
    if (segment)
        STORE(segment->closed, 1);
}
