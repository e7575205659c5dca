#include "kernel_roots.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/maps.h"
#include "kernel_words.h"
#include "tracee.h"

enum { DONT_FORK = 10, WIPE_ON_FORK = 18 }; /* for madvise, and missing from older headers */

static void add_word(struct kernel_roots *roots, uintptr_t word) {
    RESERVE(roots->words, roots->word_capacity, roots->word_count + 1);
    roots->words[roots->word_count++] = word;
}

static void add_unforked(struct kernel_roots *roots, uint64_t begin, uint64_t end, int advice) {
    add_word(roots, begin);
    add_word(roots, end);
    add_word(roots, advice);
    roots->unforked_count++;
}

/* VmFlags is the last line of a mapping. dc is not copied and wf is wiped; dp may be at any time.
 */
static void list_unforked(struct kernel_roots *roots, pid_t pid) {
    FILE *maps = open_proc(pid, "smaps");
    char *line = NULL;
    uint64_t begin = 0, end = 0, used = 0;
    struct map_line head;
    roots->may_copy &= maps != NULL;
    for (size_t size = 0; maps && getline(&line, &size, maps) > 0;) {
        if (!strncmp(line, "Anonymous:", 10) || !strncmp(line, "Swap:", 5)) {
            used += strtoull(strchr(line, ':') + 1, NULL, 10);
        } else if (!strncmp(line, "VmFlags:", 8)) {
            if (!used || strstr(line, " dp") ||
                (begin == roots->wiped_page && end == begin + getpagesize()))
                continue;
            if (strstr(line, " dc"))
                add_unforked(roots, begin, end, DONT_FORK);
            if (strstr(line, " wf"))
                add_unforked(roots, begin, end, WIPE_ON_FORK);
        } else if (map_line_parse(line, &head)) {
            begin = head.start, end = head.end, used = 0;
        }
    }
    free(line);
    if (maps)
        fclose(maps);
}

void kernel_roots_init(struct kernel_roots *roots, pid_t pid, uint64_t wiped_page) {
    *roots = (struct kernel_roots){wiped_page, .may_copy = true};
    list_unforked(roots, pid);
    char text[32];
    snprintf(text, sizeof text, "/proc/%d/fd", pid);
    DIR *folder = opendir(text);
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        ssize_t length = readlinkat(dirfd(folder), entry->d_name, text, sizeof text - 1);
        text[MAX(length, 0)] = 0;
        roots->may_copy &= !strstr(text, "[userfaultfd]");
        if (!strcmp(text, EPOLL_LINK)) {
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

/* A copy loop may hold the only pointer in the upper part of a vector register. */
static void add_wide_registers(struct kernel_roots *roots, const struct stopped_thread *thread) {
    static struct extra_state extra;
    if (!thread->stopped || calling_stopped_in(thread->tid, &thread->registers).number >= 0 ||
        !calling_save_extra(thread->tid, &extra))
        return;
    for (size_t at = 0; at + sizeof(uintptr_t) <= extra.size; at += sizeof(uintptr_t)) {
        uintptr_t word;
        if (memcpy(&word, extra.bytes + at, sizeof word), word)
            add_word(roots, word);
    }
}

static void add_listed(struct kernel_roots *roots, pid_t pid, const char *name) {
    char line[256];
    FILE *file = open_proc(pid, name);
    while (file && fgets(line, sizeof line, file)) {
        const char *digits = kernel_word_in(line);
        if (digits)
            add_word(roots, strtoull(digits, NULL, 16));
    }
    if (file)
        fclose(file);
}

void kernel_roots_read(struct kernel_roots *roots, const struct hold *hold) {
    pid_t pid = hold->live;
    char name[32];
    /* Reading them takes as long as a fork, so it is done again only where there are some. */
    bool has_unforked = roots->unforked_count;
    roots->word_count = roots->unforked_count = 0;
    if (has_unforked && roots->may_copy)
        list_unforked(roots, pid);
    for (size_t i = 0; i < hold->count; i++)
        add_wide_registers(roots, &hold->threads[i].state);
    for (size_t i = 0; i < roots->poll_count; i++) {
        snprintf(name, sizeof name, "fdinfo/%d", roots->polls[i]);
        add_listed(roots, pid, name);
    }
    add_listed(roots, pid, "timers");
}
