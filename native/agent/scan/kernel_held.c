#include "kernel_held.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#include "base/proc.h"
#include "base/sys.h"
#include "base/text.h"
#include "kernel_words.h"
#include "tracee.h"

struct search {
    void (*visit)(struct range, void *);
    void *context;
};

static void read_words(const struct search *search, const char *path) {
    char buffer[1024];
    struct lines lines;
    if (!lines_open(&lines, path, buffer, sizeof buffer))
        return;
    for (const char *line; (line = lines_next(&lines));) {
        const char *digits = kernel_word_in(line);
        uintptr_t word = digits ? text_number(&digits, 16) : 0;
        if (word)
            search->visit((struct range){(uintptr_t)&word, (uintptr_t)(&word + 1)},
                          search->context);
    }
    lines_close(&lines);
}

static void peek_at_pipe(const struct search *search, int fd) {
    uintptr_t bytes[512];
    int waiting = 0, own[2];
    if (SYS(ioctl, fd, FIONREAD, &waiting) < 0 || !waiting ||
        SYS(pipe2, own, O_CLOEXEC | O_NONBLOCK) < 0)
        return;
    long room = SYS(fcntl, fd, F_GETPIPE_SZ);
    SYS(fcntl, own[1], F_SETPIPE_SZ, room);
    SYS(tee, fd, own[1], waiting, SPLICE_F_NONBLOCK);
    for (long size; (size = SYS(read, own[0], bytes, sizeof bytes)) > 0;)
        search->visit((struct range){(uintptr_t)bytes, (uintptr_t)bytes + size}, search->context);
    SYS(close, own[0]);
    SYS(close, own[1]);
}

static void look_at(int folder, const char *name, void *search) {
    char path[48], target[sizeof EPOLL_LINK + 1] = "";
    SYS(readlinkat, folder, name, target, sizeof target - 1);
    if (text_equal(target, EPOLL_LINK)) {
        struct text text = {path, sizeof path, 0};
        text_add(&text, PROC_SELF "fdinfo/");
        text_add(&text, name);
        read_words(search, path);
    } else if (text_after(target, PIPE_LINK)) {
        peek_at_pipe(search, text_number(&name, 10));
    }
}

void kernel_held_each(void (*visit)(struct range, void *), void *context) {
    struct search search = {visit, context};
    read_words(&search, "/proc/self/timers");
    proc_each_entry(PROC_SELF "fd", look_at, &search);
}
