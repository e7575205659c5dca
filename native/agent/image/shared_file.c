#include "shared_file.h"

#include <fcntl.h>
#include <linux/futex.h>

#include "base/sys.h"
#include "base/text.h"
#include "config.h"

/* A file system without holes would have to write all of it. */
#define LARGEST_PLAIN_FILE (128u << 20)

/* Older headers lack these. */
enum { ALLOW_SEALING = 2, ADD_SEALS = 1033, SEAL_ITSELF_AND_SIZE = 7 };

static long create_in(const char *folder) {
    char path[80];
    struct text text = {path, sizeof path, 0};
    text_add(&text, folder);
    text_add(&text, SHARED_FILE_PREFIX);
    text_add_number(&text, (uint32_t)hash_step(config.token ^ SYS(gettid), sys_now_ns()));
    long fd = SYS(openat, AT_FDCWD, path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0)
        SYS(unlinkat, AT_FDCWD, path, 0);
    return fd;
}

struct shared_file shared_file_create(uint32_t size) {
    long fd = SYS(memfd_create, SEGMENT_NAME, MFD_CLOEXEC | ALLOW_SEALING);
    bool is_plain = fd == -ENOSYS;
    if (is_plain && (fd = create_in("/dev/shm")) < 0)
        fd = create_in("/tmp");
    size = is_plain ? MIN(size, LARGEST_PLAIN_FILE) : size;
    long result = fd < 0 ? fd : SYS(ftruncate, fd, size);
    if (result == 0 && !is_plain)
        result = SYS(fcntl, fd, ADD_SEALS, SEAL_ITSELF_AND_SIZE);
    if (result < 0 && fd >= 0)
        SYS(close, fd);
    return (struct shared_file){result < 0 ? result : fd, size, is_plain};
}

/* The kernel adds 0 to a word of each page, and fails where we would have got SIGBUS. */
bool shared_file_reserve(void *begin, size_t size) {
    uintptr_t end = (uintptr_t)begin + size;
    for (uintptr_t page = ALIGN_DOWN((uintptr_t)begin, page_size); page < end; page += page_size)
        if (SYS(futex, page, FUTEX_WAKE_OP_PRIVATE, 0, 0, page,
                FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0)) == -EFAULT)
            return false;
    return true;
}
