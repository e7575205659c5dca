#include "leftovers.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Another run may remove the folder, or a list that is not locked yet. */
#define ATTEMPTS 5

/* A later socket may have the same path, and even the same inode, but not the same time. */
struct entry {
    uint64_t inode, made_at;
    bool with_folder;
    char path[PATH_MAX];
};

static char folder[48], list[64];
static int list_fd = -1;

static uint64_t made_at(const struct stat *file) {
    return file->st_mtim.tv_sec * SECOND_NS + file->st_mtim.tv_nsec;
}

static void remove_listed(int fd) {
    struct stat file;
    for (struct entry entry; read(fd, &entry, sizeof entry) == sizeof entry;) {
        entry.path[sizeof entry.path - 1] = 0;
        if (*entry.path != '/' || lstat(entry.path, &file) || !S_ISSOCK(file.st_mode) ||
            file.st_uid != geteuid() || file.st_ino != entry.inode ||
            made_at(&file) != entry.made_at || unlink(entry.path) || !entry.with_folder)
            continue;
        *strrchr(entry.path, '/') = 0;
        rmdir(entry.path);
    }
}

static void sweep(DIR *lists) {
    for (struct dirent *each; (each = readdir(lists));) {
        if (*each->d_name == '.')
            continue;
        int fd = openat(dirfd(lists), each->d_name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        if (fd < 0)
            continue;
        if (!flock(fd, LOCK_EX | LOCK_NB)) {
            remove_listed(fd);
            unlinkat(dirfd(lists), each->d_name, 0);
        }
        close(fd);
    }
}

/* What another user could have written is not believed. */
static DIR *open_own_folder(void) {
    struct stat found;
    mkdir(folder, 0700);
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd >= 0 && !fstat(fd, &found) && found.st_uid == geteuid() && !(found.st_mode & 077))
        return fdopendir(fd);
    close(fd);
    return NULL;
}

static bool begin_list(void) {
    struct stat file;
    DIR *lists = open_own_folder();
    if (!lists)
        return false;
    sweep(lists);
    snprintf(list, sizeof list, "%s/XXXXXX", folder);
    list_fd = mkostemp(list, O_CLOEXEC);
    closedir(lists);
    if (list_fd >= 0 && !flock(list_fd, LOCK_EX | LOCK_NB) && !fstat(list_fd, &file) &&
        file.st_nlink)
        return true;
    close(list_fd);
    list_fd = -1;
    return false;
}

void leftovers_open(void) {
    snprintf(folder, sizeof folder, "/tmp/forktail-runs-%u", geteuid());
    for (int attempt = 0; attempt < ATTEMPTS && !begin_list(); attempt++)
        ;
}

void leftovers_add(const char *path, bool with_folder) {
    struct entry entry = {.with_folder = with_folder};
    struct stat file;
    if (list_fd < 0 || !realpath(path, entry.path) || lstat(entry.path, &file))
        return;
    entry.inode = file.st_ino;
    entry.made_at = made_at(&file);
    if (write(list_fd, &entry, sizeof entry) < 0)
        return; /* then a kill leaves the socket */
}

void leftovers_close(void) {
    if (list_fd < 0)
        return;
    unlink(list);
    close(list_fd);
    list_fd = -1;
    rmdir(folder); /* if no other run is under way */
}
