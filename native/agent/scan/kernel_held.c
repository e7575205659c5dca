#include "kernel_held.h"

#include "base/proc.h"
#include "base/sys.h"
#include "base/text.h"
#include "kernel_words.h"
#include "tracee.h"

struct search {
    void (*visit)(struct range, void *);
    void *context;
    int error;
    /* These are read once the folder is closed, for a process that has hardly a descriptor left. */
    int polls[64];
    size_t poll_count;
};

/* Not every kernel lists timers. */
static void read_words(struct search *search, const char *path) {
    char buffer[1024];
    struct lines lines;
    if (lines_open(&lines, path, buffer, sizeof buffer)) {
        for (const char *line; (line = lines_next(&lines));) {
            const char *digits = kernel_word_in(line);
            uintptr_t word = digits ? text_number(&digits, 16) : 0;
            if (word)
                search->visit((struct range){(uintptr_t)&word, (uintptr_t)(&word + 1)},
                              search->context);
        }
        lines_close(&lines);
    }
    if (lines.error && lines.error != -ENOENT)
        search->error = lines.error;
}

static void read_polls(struct search *search) {
    while (search->poll_count) {
        char path[48];
        struct text text = {path, sizeof path, 0};
        text_add(&text, PROC_SELF "fdinfo/");
        text_add_number(&text, search->polls[--search->poll_count]);
        read_words(search, path);
    }
}

static void note_if_poll(int folder, const char *name, void *context) {
    struct search *search = context;
    char target[sizeof EPOLL_LINK + 1] = "";
    if (SYS(readlinkat, folder, name, target, sizeof target - 1) == -EPERM)
        search->error = -EPERM;
    if (search->poll_count == COUNT_OF(search->polls))
        read_polls(search);
    if (text_equal(target, EPOLL_LINK))
        search->polls[search->poll_count++] = text_number(&name, 10);
}

int kernel_held_each(void (*visit)(struct range, void *), void *context) {
    struct search search = {visit, context, .error = 0};
    read_words(&search, "/proc/self/timers");
    int error = proc_each_entry(PROC_SELF "fd", note_if_poll, &search);
    read_polls(&search);
    return error ? error : search.error;
}
