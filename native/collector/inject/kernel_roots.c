#include "kernel_roots.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* VmFlags is the last line of a mapping. dc is not copied and wf is wiped; dp may be at any time.
 */
static bool fork_would_lose_memory(pid_t pid, uint64_t wiped_page) {
    FILE *maps = open_proc(pid, "smaps");
    char *line = NULL;
    bool loses = !maps;
    uint64_t begin = 0, end = 0, first, second, used = 0;
    for (size_t size = 0; !loses && getline(&line, &size, maps) > 0;) {
        if (!strncmp(line, "Anonymous:", 10) || !strncmp(line, "Swap:", 5))
            used += strtoull(strchr(line, ':') + 1, NULL, 10);
        else if (!strncmp(line, "VmFlags:", 8))
            loses = used && (strstr(line, " dc") || strstr(line, " wf")) && !strstr(line, " dp") &&
                    !(begin == wiped_page && end == begin + getpagesize());
        else if ((*line < 'A' || *line > 'Z') &&
                 sscanf(line, "%" SCNx64 "-%" SCNx64, &first, &second) == 2)
            begin = first, end = second, used = 0;
    }
    free(line);
    if (maps)
        fclose(maps);
    return loses;
}

void kernel_roots_init(struct kernel_roots *roots, pid_t pid, uint64_t wiped_page) {
    *roots = (struct kernel_roots){.may_copy = !fork_would_lose_memory(pid, wiped_page)};
    char text[32];
    snprintf(text, sizeof text, "/proc/%d/fd", pid);
    DIR *folder = opendir(text);
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        ssize_t length = readlinkat(dirfd(folder), entry->d_name, text, sizeof text - 1);
        text[MAX(length, 0)] = 0;
        roots->may_copy &= !strstr(text, "[userfaultfd]");
        if (!strcmp(text, "anon_inode:[eventpoll]")) {
            RESERVE(roots->polls, roots->poll_capacity, roots->poll_count + 1);
            roots->polls[roots->poll_count++] = atoi(entry->d_name);
        }
    }
    if (folder)
        closedir(folder);
}

void kernel_roots_deinit(struct kernel_roots *roots) {
    free(roots->polls);
    free(roots->words);
}

void kernel_roots_read(struct kernel_roots *roots, pid_t pid) {
    char name[32], line[256];
    roots->word_count = 0;
    for (size_t i = 0; i < roots->poll_count; i++) {
        snprintf(name, sizeof name, "fdinfo/%d", roots->polls[i]);
        FILE *info = open_proc(pid, name);
        while (info && fgets(line, sizeof line, info)) {
            const char *data = strstr(line, " data:");
            RESERVE(roots->words, roots->word_capacity, roots->word_count + 1);
            if (data)
                roots->words[roots->word_count++] = strtoull(data + 6, NULL, 16);
        }
        if (info)
            fclose(info);
    }
}
