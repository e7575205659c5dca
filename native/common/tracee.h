/* What resume.c asks of a thread that its caller has stopped by ptrace. The agent and the collector
 * each answer in a tracee.c of their own. */
#pragma once

#include <sys/stat.h>
#include <sys/uio.h>

#include "call.h"

/* Returns 0 or more, or -errno. */
long tracee_request(int request, int tid, uintptr_t address, uintptr_t data);

static inline bool tracee_registers(int request, int tid, int set, void *bytes, size_t size) {
    struct iovec buffer = {bytes, size};
    return !tracee_request(request, tid, set, (uintptr_t)&buffer) && buffer.iov_len == size;
}

/* Fails where the thread itself could not read. */
bool tracee_read(int tid, uintptr_t address, void *bytes, size_t size);

/* Reads the start of one of its files in /proc, as a string. It is empty if there is none. */
void tracee_read_proc(int tid, const char *name, char *text, size_t size);

/* Whether a signal that it has a handler for is waiting to be delivered. */
bool tracee_has_handler_due(int tid);

/* Whether its seccomp filters are known to allow a call that it has not made itself. */
bool tracee_may_call(const struct call *call);

/* The address of a finisher for this call in its memory, or 0. */
uintptr_t tracee_find_finisher(const struct call *call);

struct open_file {
    enum file_kind {
        FILE_OTHER, /* such as a regular file, whose calls only a fatal signal cuts short */
        FILE_PIPE,
        FILE_DEVICE,
        FILE_ENDLESS, /* /dev/zero, /dev/urandom and their like */
        FILE_EPOLL,
        FILE_SOCKET, /* not known to be either of the next two */
        FILE_STREAM,
        FILE_MESSAGES,
    } kind;
    bool blocks;
    bool is_network; /* a socket that is known to carry no descriptors */
    uint32_t least;  /* bytes that a read waits for, by SO_RCVLOWAT or VMIN; 0 if not known */
};

#define EPOLL_LINK "anon_inode:[eventpoll]"

struct open_file tracee_file(int tid, int fd);

static inline bool file_is_socket(struct open_file file) {
    return file.kind >= FILE_SOCKET;
}

/* As far as stat tells. */
static inline enum file_kind file_kind_of(uint32_t mode, uint64_t device) {
    enum { ZERO = 0x105, URANDOM = 0x109 };
    return S_ISFIFO(mode)                        ? FILE_PIPE
           : S_ISSOCK(mode)                      ? FILE_SOCKET
           : !S_ISCHR(mode)                      ? FILE_OTHER
           : device >= ZERO && device <= URANDOM ? FILE_ENDLESS
                                                 : FILE_DEVICE;
}

/* The kernel's struct termios, which libc's is not. */
struct terminal_modes {
    uint32_t input, output, control, local;
    uint8_t discipline, characters[19];
};

/* With a timer, or by lines, a terminal's read may be short of its own accord. The master of a
 * pseudo-terminal tells of the other side's modes, and waits for one byte. */
static inline uint32_t terminal_least(const struct terminal_modes *modes, uint64_t device) {
    enum { BY_LINES = 2, TIMER = 5, LEAST = 6, MASTER = 0x502, OLD_MASTERS = 2 };
    bool is_master = device == MASTER || device >> 8 == OLD_MASTERS;
    return is_master || modes->local & BY_LINES || modes->characters[TIMER]
               ? 0
               : modes->characters[LEAST];
}
