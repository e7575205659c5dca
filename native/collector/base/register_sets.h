/* The registers of a thread that ptrace has stopped. */
#pragma once

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include "compiler.h"

/* Returns how many bytes the set has, or 0. */
static inline size_t registers_get(pid_t tid, long set, void *bytes, size_t size) {
    struct iovec buffer = {bytes, size};
    return ptrace(PTRACE_GETREGSET, tid, set, &buffer) ? 0 : buffer.iov_len;
}

static inline bool registers_set(pid_t tid, long set, const void *bytes, size_t size) {
    return !ptrace(PTRACE_SETREGSET, tid, set, &(struct iovec){(void *)bytes, size});
}
