#include "offers.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>

#include "base/text.h"
#include "caller.h"
#include "channel.h"
#include "clock.h"
#include "config.h"
#include "elf/needed.h"

#define NEW_FILE_NS (3600 * SECOND_NS)
/* A file's times come from a clock that moves only at the kernel's ticks. */
#define TICK_NS (SECOND_NS / 50)
#define LARGEST_COPY (4u << 20)
#define ALL_COPIES (32u << 20)
#define MOST_LEVELS 4

static uintptr_t offered[256] SPARSE; /* hashes */
static uint32_t copied_bytes;

bool offers_pass_over(const char *path) {
    return text_after(path, "/lib/") || text_after(path, "/lib32/") ||
           text_after(path, "/lib64/") || text_after(path, "/usr/lib");
}

/* One that is very young may change again, and keep its time. A clock that is behind, as on a
 * board without a battery, must not make every file that young. */
static bool is_news(const arch_stat *file, int64_t age) {
    uintptr_t key = hash_step(hash_step(config.token, file->st_ino), modified_ns(file));
    uintptr_t *slot = &offered[key % COUNT_OF(offered)];
    if (PEEK(*slot) == key)
        return false;
    if (age > (int64_t)TICK_NS || age < -(int64_t)TICK_NS)
        POKE(*slot, key);
    return true;
}

/* A descriptor is no help against a write in place, as to a file that this process has made. */
static bool wants_copy(const arch_stat *file, int64_t age, uint64_t now) {
    uint64_t began = ((const struct image_record *)segment->log)->time_ns;
    uint64_t limits[2]; /* to write past this one is fatal, so it must be known */
    return age >= -(int64_t)TICK_NS && age <= (int64_t)(now - began + TICK_NS) &&
           file->st_size <= LARGEST_COPY && PEEK(copied_bytes) + file->st_size <= ALL_COPIES &&
           !SYS(prlimit64, 0, RLIMIT_FSIZE, NULL, limits) && (uint64_t)file->st_size <= limits[0];
}

static int copy_of(int fd, long size) {
    int copy = SYS(memfd_create, SEGMENT_NAME, MFD_CLOEXEC);
    if (copy >= 0 && SYS(sendfile, copy, fd, NULL, size) != size) {
        SYS(close, copy);
        return -1;
    }
    FETCH_ADD(copied_bytes, size);
    return copy;
}

struct dependent {
    const char *path;
    int level;
};

static void offer_neighbour(const char *name, void *context);

/* To close a file drops the program's POSIX locks on it, unless it was opened as a mere path. So it
 * is read only if the loader is about to open it too. */
static void offer_file(const char *path, int level, bool is_read) {
    arch_stat file;
    if (sys_stat(path, &file, 0) || !S_ISREG(file.st_mode))
        return;
    /* An archive sets the time of the last write, but cannot set that of the last change. */
    int64_t age =
        sys_clock_ns(CLOCK_REALTIME) - (file.st_ctim.tv_sec * SECOND_NS + file.st_ctim.tv_nsec);
    if (age >= (int64_t)NEW_FILE_NS || !is_news(&file, age))
        return;
    int fd = sys_open_as(path, is_read ? O_RDONLY | O_NONBLOCK | O_NOCTTY : O_PATH);
    if (fd < 0)
        return;
    struct offer offer = {config.token, clock_stamp(), modified_ns(&file)};
    bool is_copied = is_read && wants_copy(&file, age, offer.time_ns);
    int copy = is_copied ? copy_of(fd, file.st_size) : -1;
    bool is_sent = !caller_offer(offer, fd, copy);
    if (copy >= 0)
        SYS(close, copy);
    if (is_sent && is_read && level < MOST_LEVELS)
        needed_each(fd, offer_neighbour, &(struct dependent){path, level});
    SYS(close, fd);
}

static void offer_neighbour(const char *name, void *context) {
    const struct dependent *dependent = context;
    char path[512];
    size_t folder = text_basename(dependent->path) - dependent->path, size = strlen(name) + 1;
    if (folder + size > sizeof path)
        return;
    memcpy((char *)memcpy(path, dependent->path, folder) + folder, name, size);
    offer_file(path, dependent->level + 1, true);
}

void offers_make(const char *path, bool is_being_loaded) {
    if (segment && !LOAD(segment->closed) && !offers_pass_over(path))
        offer_file(path, 0, is_being_loaded);
}
