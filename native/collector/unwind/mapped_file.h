/* A mapping as the kernel or an agent describes it, with a build id or else an inode. */
#pragma once

#include <string.h>
#include <sys/stat.h>

#include "elf_file.h"

/* The kernel reports no more of a build id than this. */
#define KERNEL_BUILD_ID_MAX 20

struct mapped_file {
    uint64_t start, end, offset;
    const char *path;
    const uint8_t *build_id;
    size_t build_id_size;
    uint64_t inode;
    uint64_t modified_ns; /* 0 if it is not known */
    uint64_t at;          /* a time at which it was mapped, or 0 for now */
};

static inline uint64_t modified_ns(const struct stat *status) {
    return status->st_mtim.tv_sec * SECOND_NS + status->st_mtim.tv_nsec;
}

static inline bool mapped_file_is(const struct mapped_file *mapped, const struct elf_file *file) {
    struct stat status;
    if (!mapped->build_id_size)
        return !fstat(file->fd, &status) && status.st_ino == mapped->inode &&
               (!mapped->modified_ns || modified_ns(&status) == mapped->modified_ns);
    return MIN(file->build_id_size, KERNEL_BUILD_ID_MAX) == mapped->build_id_size &&
           !memcmp(file->build_id, mapped->build_id, mapped->build_id_size);
}
