/* A system call that a stopped thread has just left, whatever its architecture. */
#pragma once

#include "compiler.h"

#define CALL_ARGUMENTS 6

/* Each has its own numbers. The last is those that i386 gives to socketcall. */
enum abi { ABI_X86_64, ABI_I386, ABI_AARCH64, ABI_ARM, ABI_SOCKETCALL, ABIS };

struct call {
    int tid;
    enum abi abi;
    long number, result;
    uintptr_t arguments[CALL_ARGUMENTS];
    uintptr_t pc, sp, flags; /* the pc is after the call's instruction */
};

enum call_name {
    CALL_OTHER,
    CALL_READ,
    CALL_PREAD,
    CALL_READV,
    CALL_PREADV,
    CALL_PREADV2,
    CALL_WRITE,
    CALL_PWRITE,
    CALL_WRITEV,
    CALL_PWRITEV,
    CALL_PWRITEV2,
    CALL_RECV,
    CALL_RECVFROM,
    CALL_RECVMSG,
    CALL_RECVMMSG,
    CALL_SEND,
    CALL_SENDTO,
    CALL_SENDMSG,
    CALL_SENDMMSG,
    CALL_GETRANDOM,
    CALL_SENDFILE,
    CALL_SPLICE,
    CALL_COPY_FILE_RANGE,
    CALL_IO_GETEVENTS,
    CALL_IO_URING_ENTER,
    CALL_SOCKETCALL,
    CALL_CONNECTION, /* accept and connect */
    CALL_EPOLL_WAIT,
    CALL_WAIT, /* for a signal or a semaphore */
    CALL_CLOSE,
};

enum call_name call_name(enum abi abi, long number);
static inline bool call_may_be_on_socket(enum call_name name) {
    return name >= CALL_READ && name <= CALL_CONNECTION && name != CALL_IO_GETEVENTS &&
           name != CALL_IO_URING_ENTER;
}

long call_number(enum abi abi, enum call_name name);

/* Which argument is the timeout, of a wait that a restart makes longer; otherwise 0. */
int call_timeout_argument(enum abi abi, long number);

static inline size_t call_word_bytes(const struct call *call) {
    return call->abi == ABI_X86_64 || call->abi == ABI_AARCH64 ? 8 : 4;
}

/* These two take words of the thread's own size. A write needs an even count. */
bool call_read_words(const struct call *call, uintptr_t address, uintptr_t *words, size_t count);
bool call_write_words(const struct call *call, uintptr_t address, const uintptr_t *words,
                      size_t count);
