#include "recording_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define OPEN_FOLDERS 4

int recording_fd = -1, files_fd = -1;

const char *binary_copy_name(uint32_t id) {
    static char name[32];
    snprintf(name, sizeof name, "binaries/%u", id);
    return name;
}

bool folder_write(const char *name, uint64_t offset, const void *bytes, size_t size) {
    char folder[32];
    snprintf(folder, sizeof folder, "%.*s", (int)strcspn(name, "/"), name);
    mkdirat(files_fd, folder, 0700);
    int fd = openat(files_fd, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    bool written = fd >= 0 && write_at(fd, bytes, size, offset);
    return fd >= 0 && !close(fd) && written;
}

static bool replace_file(const char *name, const void *text, size_t size) {
    int fd = openat(files_fd, "incomplete", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    bool written = fd >= 0 && write_at(fd, text, size, 0);
    int error = errno;
    if (fd >= 0 && !close(fd) && written && !renameat(files_fd, "incomplete", files_fd, name))
        return true;
    unlinkat(files_fd, "incomplete", 0);
    errno = error;
    return false;
}

bool folder_write_metadata(const char *trace, const char *copy, const void *text, size_t size) {
    char name[32];
    snprintf(name, sizeof name, "%.16s/metadata", trace);
    mkdirat(files_fd, trace, 0700);
    return replace_file(copy, text, size) && replace_file(name, text, size);
}

static int remove_entry(const char *path, const struct stat *file, int type, struct FTW *place) {
    (void)file, (void)type, (void)place;
    remove(path);
    return 0;
}

void folder_remove(const char *path) {
    nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}
