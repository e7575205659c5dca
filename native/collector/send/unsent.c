#include "unsent.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/crc32.h"
#include "base/recording_folder.h"
#include "settings.h"

#define TMPFS 0x01021994
#define RAMFS 0x858458f6

struct unsent unsent = {.fd = -1};
static uint64_t sought_number, sought_offset;

static void begin_after(uint64_t base) {
    sought_offset = unsent.begin = unsent.size;
    sought_number = unsent.base = unsent.last = base;
}

static void count(const struct frame_head *head) {
    unsent.size += FRAME_HEAD_BYTES + head->size;
    unsent.last = head->number;
    unsent.has_end_frame = head->type == FRAME_END;
}

bool unsent_append(const uint8_t *frame, size_t size) {
    struct frame_head head;
    if (!write_at(unsent.fd, frame, size, unsent.size))
        return false;
    frame_read_head(frame, &head);
    count(&head);
    return true;
}

bool unsent_create(uint64_t base) {
    uint8_t hello[LARGEST_HELLO_BYTES];
    unsent.fd = openat(recording_fd, UNSENT_FILE, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (unsent.fd < 0)
        return false;
    flock(unsent.fd, LOCK_EX | LOCK_NB);
    if (unsent_append(hello, frame_hello(hello, &sending.identity, "", base))) {
        begin_after(base);
        return true;
    }
    int error = errno;
    unsent_remove();
    errno = error;
    return false;
}

uint64_t unsent_allowance(bool is_last) {
    struct statfs disk;
    if (fstatfs(recording_fd, &disk))
        return 0;
    if (!is_last && ((uint32_t)disk.f_type == TMPFS || (uint32_t)disk.f_type == RAMFS))
        return 0;
    uint64_t room = (uint64_t)disk.f_bavail * disk.f_bsize;
    return room > unsent.size ? (room - unsent.size) / 2 : 0;
}

static bool read_head(uint64_t offset, struct frame_head *head) {
    uint8_t bytes[FRAME_HEAD_BYTES];
    return pread(unsent.fd, bytes, sizeof bytes, offset) == sizeof bytes &&
           frame_read_head(bytes, head) && head->size <= LARGEST_PAYLOAD_BYTES;
}

/* NULL unless it is whole and sound. The next call reuses the memory. */
static const uint8_t *read_frame(uint64_t offset, struct frame_head *head) {
    static uint8_t *bytes;
    static size_t capacity;
    errno = EBADMSG;
    if (!read_head(offset, head))
        return NULL;
    ssize_t size = FRAME_HEAD_BYTES + head->size;
    RESERVE(bytes, capacity, size);
    bool is_sound = pread(unsent.fd, bytes, size, offset) == size &&
                    crc32_update(0, bytes + FRAME_HEAD_BYTES, head->size) == head->payload_crc;
    return is_sound ? bytes : NULL;
}

bool unsent_open(void) {
    struct frame_head head;
    unsent.fd = openat(recording_fd, UNSENT_FILE, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    if (unsent.fd < 0 || (flock(unsent.fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK))
        return false;
    const uint8_t *hello = read_frame(0, &head);
    if (!hello || !frame_read_hello(hello, &sending.identity))
        return false;
    count(&head);
    begin_after(head.number);
    while (read_frame(unsent.size, &head) && head.number == unsent.last + 1)
        count(&head);
    uint64_t left = lseek(unsent.fd, 0, SEEK_END) - unsent.size;
    unsent.is_damaged = left >= FRAME_HEAD_BYTES &&
                        !(read_head(unsent.size, &head) && left < FRAME_HEAD_BYTES + head.size);
    errno = EBADMSG;
    return unsent.last > unsent.base;
}

uint64_t unsent_offset_after(uint64_t number) {
    for (struct frame_head head; sought_number < number && read_head(sought_offset, &head);) {
        sought_offset += FRAME_HEAD_BYTES + head.size;
        sought_number++;
    }
    return sought_offset;
}

bool unsent_each(bool (*visit)(const uint8_t *frame)) {
    struct frame_head head;
    for (uint64_t at = unsent.begin; at < unsent.size; at += FRAME_HEAD_BYTES + head.size) {
        const uint8_t *frame = read_frame(at, &head);
        if (!frame || !visit(frame))
            return false;
    }
    return true;
}

bool unsent_sync(void) {
    if (fdatasync(unsent.fd))
        return false;
    fsync(recording_fd); /* which some file systems refuse for a folder */
    return !faccessat(recording_fd, UNSENT_FILE, F_OK, 0);
}

void unsent_remove(void) {
    if (unsent.fd < 0 || unsent.is_damaged)
        return;
    unlinkat(recording_fd, UNSENT_FILE, 0);
    close(unsent.fd);
    unsent = (struct unsent){.fd = -1};
}
