#include "jit_files.h"

#include <fcntl.h>
#include <linux/limits.h>

#include "base/deep.h"
#include "base/text.h"
#include "image/channel.h"
#include "image/image.h"
#include "jitdump.h"

static void look_at(void *fd) {
    char link[40], path[PATH_MAX];
    struct text text = {link, sizeof link, 0};
    text_add(&text, "/proc/self/fd/");
    text_add_number(&text, *(int *)fd);
    long length = SYS(readlinkat, AT_FDCWD, link, path, sizeof path - 1);
    path[MAX(length, 0)] = 0;
    struct jitdump_record *record = jitdump_pid(path) && image_begin()
                                        ? channel_claim(sizeof *record + length + 1, NULL)
                                        : NULL;
    if (record) {
        memcpy(record->path, path, length);
        channel_commit(&record->header, RECORD_JITDUMP);
    }
}

void jit_files_note(int fd) {
    if (lineage.has_started)
        deep_call(look_at, &fd);
}
