#include "proc.h"

#include "sys.h"
#include "text.h"

bool lines_open(struct lines *lines, const char *path, char *buffer, size_t capacity) {
    *lines = (struct lines){.fd = sys_open(path), .buffer = buffer, .capacity = capacity};
    lines->error = MIN(lines->fd, 0);
    return lines->fd >= 0;
}

void lines_close(struct lines *lines) {
    SYS(close, lines->fd);
}

const char *lines_next(struct lines *lines) {
    char *buffer = lines->buffer;
    for (size_t at = lines->begin;; at++) {
        if (at == lines->end) {
            at -= lines->begin;
            memmove(buffer, buffer + lines->begin, at);
            lines->begin = 0;
            if (at == lines->capacity - 1) {
                buffer[at] = 0;
                at = lines->end = 0;
                if (!lines->skipping) {
                    lines->skipping = true;
                    return buffer;
                }
            }
            long got = SYS(read, lines->fd, buffer + at, lines->capacity - 1 - at);
            lines->end = at + MAX(got, 0);
            if (got <= 0) {
                lines->error = got;
                return NULL;
            }
        }
        if (buffer[at] == '\n') {
            const char *line = buffer + lines->begin;
            buffer[at] = 0;
            lines->begin = at + 1;
            if (!lines->skipping)
                return line;
            lines->skipping = false;
        }
    }
}

int proc_read_status(const char *path, struct proc_status *status) {
    char buffer[768];
    struct lines lines;
    *status = (struct proc_status){0};
    if (!lines_open(&lines, path, buffer, sizeof buffer))
        return lines.error;
    for (const char *line, *value; (line = lines_next(&lines));) {
        if (text_after(line, "Name:\tiou-"))
            status->kernel_worker = true;
        else if ((value = text_after(line, "State:\t")))
            status->dead = *value == 'Z' || *value == 'X';
        else if ((value = text_after(line, "TracerPid:")))
            status->traced = text_number(&value, 10) != 0;
        else if ((value = text_after(line, "FDSize:")))
            status->descriptor_room = text_number(&value, 10);
        else if ((value = text_after(line, "VmHWM:")))
            status->peak_rss = text_number(&value, 10) << 10;
        else if ((value = text_after(line, "VmRSS:")))
            status->rss = text_number(&value, 10) << 10;
        else if ((value = text_after(line, "VmSwap:")))
            status->swapped = text_number(&value, 10) != 0;
        else if ((value = text_after(line, "Threads:")))
            status->threads = text_number(&value, 10);
        else if ((value = text_after(line, "SigPnd:")) || (value = text_after(line, "ShdPnd:")))
            status->pending |= text_number(&value, 16);
        else if ((value = text_after(line, "SigBlk:")))
            status->blocked = text_number(&value, 16);
        else if ((value = text_after(line, "SigIgn:")))
            status->ignored = text_number(&value, 16);
        else if ((value = text_after(line, "SigCgt:")))
            status->caught = text_number(&value, 16);
        else if ((value = text_after(line, "Seccomp:"))) /* the only witness before Linux 5.9 */
            status->seccomp_filters = text_number(&value, 10) != 0;
        else if ((value = text_after(line, "Seccomp_filters:")))
            status->seccomp_filters = text_number(&value, 10), status->counts_filters = true;
        else if (text_after(line, "Cpus_allowed:"))
            break;
    }
    lines_close(&lines);
    return lines.error;
}

int proc_each_entry(const char *path, void (*visit)(int, const char *, void *), void *context) {
    enum { SIZE_AT = 16, NAME_AT = 19 }; /* in a linux_dirent64 */
    _Alignas(8) char entries[512];
    int fd = sys_open(path);
    if (fd < 0)
        return fd;
    long size;
    while ((size = SYS(getdents64, fd, entries, sizeof entries)) > 0) {
        for (char *at = entries; at < entries + size; at += *(uint16_t *)(at + SIZE_AT)) {
            const char *name = at + NAME_AT;
            if (*name != '.')
                visit(fd, name, context);
        }
    }
    SYS(close, fd);
    return size;
}

static void visit_thread(int folder, const char *name, void *visit) {
    (void)folder;
    ((void (*)(int))visit)(text_number(&name, 10));
}

void proc_each_thread(void (*visit)(int tid)) {
    proc_each_entry("/proc/self/task", visit_thread, visit);
}

bool proc_has_execed(void) {
    enum { FIELDS_BEFORE_FLAGS = 7, FORKED_WITHOUT_EXEC = 0x40 };
    char text[160] = "";
    int fd = sys_open("/proc/self/stat");
    if (fd < 0)
        return false;
    SYS(read, fd, text, sizeof text - 1);
    SYS(close, fd);
    const char *at = text + strlen(text);
    while (at > text && *at != ')')
        at--;
    for (int blanks = 0; *at && blanks < FIELDS_BEFORE_FLAGS; at++)
        blanks += *at == ' ';
    return *at && !(text_number(&at, 10) & FORKED_WITHOUT_EXEC);
}

bool proc_next_mapping(struct lines *maps, struct proc_mapping *mapping) {
    const char *at = lines_next(maps);
    if (!at)
        return false;
    mapping->begin = text_number(&at, 16);
    at++;
    mapping->end = text_number(&at, 16);
    if (strlen(at) < 5)
        return false;
    mapping->readable = at[1] == 'r';
    mapping->writable = at[2] == 'w';
    mapping->executable = at[3] == 'x';
    mapping->shared = at[4] == 's';
    for (int field = 0; field < 3; field++) { /* permissions, offset, device */
        while (*at == ' ')
            at++;
        while (*at && *at != ' ')
            at++;
    }
    mapping->inode = text_number(&at, 10);
    while (*at == ' ')
        at++;
    mapping->name = at;
    return true;
}
