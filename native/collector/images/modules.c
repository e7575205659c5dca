#include "modules.h"

#include <fcntl.h>

#include "output/binaries.h"
#include "unwind/offered.h"
#include "unwind/spaces.h"

static bool take_if_right(struct elf_file *file, const struct mapped_file *mapped, int fd) {
    elf_file_init(file, fd);
    if (fd >= 0 && mapped_file_is(mapped, file))
        return true;
    elf_file_deinit(file);
    return false;
}

/* As for a library that was deleted before an attach. */
static int open_mapping(pid_t pid, uint64_t address) {
    struct space space = {0};
    space_read(&space, pid);
    const struct code *code = space_find(&space, address);
    int fd = code && code->object ? fcntl(code->object->file.fd, F_DUPFD_CLOEXEC, 0) : -1;
    space_deinit(&space);
    return fd;
}

static bool open_module(struct elf_file *file, pid_t pid, const struct mapped_file *mapped) {
    /* The path and the inode of a deleted file may both have passed to another. */
    bool may_be_there = mapped->build_id_size || mapped->modified_ns;
    return offered_open(file, mapped, OFFERED_COPY) ||
           (may_be_there && take_if_right(file, mapped, binary_open(pid, mapped->path))) ||
           offered_open(file, mapped, OFFERED_ORIGINAL) ||
           take_if_right(file, mapped, open_mapping(pid, mapped->start));
}

uint32_t module_binary(pid_t pid, struct module_record *module) {
    strip_deleted(module->path);
    struct binary_name name = {module->path, module->build_id,
                               MIN(module->build_id_size, BUILD_ID_MAX)};
    uint32_t id = binary_find(name);
    if (id)
        return id;
    if (*name.path != '/' || (!name.build_id_size && !module->file.inode))
        return binary_id(name, pid, -1);
    struct mapped_file mapped = {.start = module->file.code,
                                 .path = name.path,
                                 .build_id = name.build_id,
                                 .build_id_size = MIN(name.build_id_size, KERNEL_BUILD_ID_MAX),
                                 .inode = module->file.inode,
                                 .modified_ns = module->file.modified_ns,
                                 .at = module->file.loaded_at};
    struct elf_file file;
    if (!open_module(&file, pid, &mapped)) /* the reader checks a build id again */
        return binary_id(name, name.build_id_size ? pid : 0, -1);
    id = binary_id(name, pid, file.fd);
    elf_file_deinit(&file);
    return id;
}
