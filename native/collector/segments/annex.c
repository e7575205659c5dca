#include "annex.h"

#include <fcntl.h>
#include <linux/falloc.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "segment.h"

/* A 32-bit kernel's files end at 16 TiB. */
#define ROOMS (sizeof(long) == 8 ? 1u << 22 : 1u << 15)

static struct annex annex;

bool annex_open(const char *name) {
    enum { ALLOW_SEALING = 2, ADD_SEALS = 1033, SEAL_ITSELF_AND_SIZE = 7 }; /* for older headers */
    struct rlimit size = {0, 0};
    getrlimit(RLIMIT_FSIZE, &size);
    struct annex head = {MIN(size.rlim_cur / SEGMENT_MAX_BYTES, ROOMS), SEGMENT_MAX_BYTES, 0};
    int fd = head.rooms > 1 ? syscall(SYS_memfd_create, name, MFD_CLOEXEC | ALLOW_SEALING) : -1;
    if (fd < 0)
        return false;
    if (fcntl(ANNEX_FD, F_GETFD) < 0 && !ftruncate(fd, (off_t)head.rooms * head.room_bytes) &&
        write(fd, &head, sizeof head) == sizeof head &&
        !fcntl(fd, ADD_SEALS, SEAL_ITSELF_AND_SIZE) && dup3(fd, ANNEX_FD, O_CLOEXEC) >= 0)
        annex = head;
    close(fd);
    return annex.rooms;
}

off_t annex_offset(uint64_t room) {
    return room < annex.rooms ? (off_t)room * annex.room_bytes : 0;
}

/* Descendants still have it mapped, and must go on seeing that it is closed. */
void annex_vacate(off_t offset) {
    int punch = FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE;
    off_t kept = ALIGN_DOWN(offsetof(struct segment, closed), getpagesize());
    off_t rest = kept + getpagesize();
    fallocate(ANNEX_FD, punch, offset, kept);
    fallocate(ANNEX_FD, punch, offset + rest, annex.room_bytes - rest);
}
