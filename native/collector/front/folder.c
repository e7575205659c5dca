#include "folder.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "base/recording_folder.h"
#include "request.h"
#include "targets.h"

static char *expand(const char *pattern) {
    char now[32], *path = "";
    strftime(now, sizeof now, "%Y%m%d-%H%M%S", localtime(&(time_t){time(NULL)}));
    for (const char *at = pattern; *at; at++) {
        char code = *at == '%' && at[1] && strchr("pt%", at[1]) ? *++at : 0;
        path = code == 'p'   ? formatted("%s%d", path, getpid())
               : code == 't' ? formatted("%s%s", path, now)
                             : formatted("%s%c", path, *at);
    }
    return path;
}

static char *subject(void) {
    char *path = copy_string(request.pids.count ? targets_name(*request.pids.items)
                             : *request.command ? *request.command
                             : request.cgroup   ? request.cgroup
                                                : "machine");
    for (size_t length = strlen(path); length && path[length - 1] == '/';)
        path[--length] = 0;
    char *name = formatted("%.64s", strrchr(path, '/') ? strrchr(path, '/') + 1 : path);
    for (char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("._+-", *at))
            *at = '_';
    return name;
}

/* A device's current folder is often read-only, and the control socket needs a place. */
static char *default_path(void) {
    char *name = expand(formatted("forktail-%s-%%t", subject())), *other = getenv("TMPDIR");
    if (!(request.to || request.to_fds) || !access(".", W_OK))
        return name;
    return formatted("%s/%s", other && *other ? other : "/tmp", name);
}

static bool folder_is_shared(void) {
    return request.rotate != NOT_GIVEN && !request.to && !request.to_fds;
}

void folder_abandon(const char *path) {
    if (folder_is_shared())
        rmdir(path); /* if it is empty */
    else
        folder_remove(path);
}

bool folder_has_recording(const char *path) {
    DIR *folder = opendir(path);
    bool found = false;
    for (struct dirent *entry; folder && (entry = readdir(folder));)
        found |= !strcmp(entry->d_name, "trace") || after_prefix(entry->d_name, "chunk-");
    if (folder)
        closedir(folder);
    return found;
}

char *folder_create(void) {
    char *first = request.output ? expand(request.output) : default_path(), *path = first;
    for (int attempt = 2; mkdir(path, 0700); attempt++) {
        if (errno != EEXIST)
            REFUSE("cannot create %s: %s; give a writable place with -o", path, strerror(errno));
        if (request.output && folder_is_shared())
            break;
        if (request.output)
            REFUSE("%s already exists, and forktail never overwrites; give another -o", path);
        path = formatted("%s-%d", first, attempt);
    }
    return path;
}
