#include "generated.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/procfs.h"
#include "output/binaries.h"

#define FILE_TIME_SLACK 2 /* seconds */

uint32_t generated_code_binary(void *context) {
    struct process *process = context;
    struct generated_code *code = &process->generated;
    if (!code->binary) {
        char path[64];
        snprintf(path, sizeof path, "/proc/%d/root/tmp", process_live_id(process));
        code->folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (code->folder < 0)
            code->folder = open("/tmp", O_PATH | O_DIRECTORY | O_CLOEXEC);
        code->ns_pid = procfs_status_number(process->pid, "NSpid", process->pid);
        code->user = procfs_status_number(process->pid, "Uid", geteuid());
        struct proc_stat stat = {.started = process->born};
        procfs_stat(process->pid, 0, &stat);
        code->since = time(NULL) - (now_ns() - stat.started) / SECOND_NS - FILE_TIME_SLACK;
        code->binary = binary_add_special("[generated]", "");
    }
    return code->binary;
}

void generated_code_finish(struct process *process) {
    struct generated_code *code = &process->generated;
    if (!code->binary)
        return;
    char name[32];
    struct stat file;
    snprintf(name, sizeof name, "perf-%d.map", code->ns_pid);
    /* Anybody may leave a file, or a link to one, under that name, and an earlier process may have
     * had the same pid. */
    if (!fstatat(code->folder, name, &file, AT_SYMLINK_NOFOLLOW) && S_ISREG(file.st_mode)) {
        int fd = openat(code->folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        if (!fstat(fd, &file) && (file.st_uid == code->user || !file.st_uid) &&
            file.st_mtime >= code->since)
            binary_save(code->binary, fd, file.st_size);
        close(fd);
    }
    close(code->folder);
    *code = (struct generated_code){0};
}
