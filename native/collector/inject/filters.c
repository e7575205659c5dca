#include "filters.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/procfs.h"
#include "bpf.h"
#include "machine.h"
#include "ptrace/seccomp.h"

#define SOMEWHERE 0x7f0000000000

struct needed_call {
    const char *name;
    long number;
    bool may_fail;
    uint64_t arguments[6];
};

#define CALL(name, may_fail, ...)       \
    {                                   \
        #name, __NR_##name, may_fail, { \
            __VA_ARGS__                 \
        }                               \
    }
/* 32-bit architectures have other forms of these two. */
#ifndef __NR_newfstatat
#define __NR_newfstatat __NR_fstatat64
#undef __NR_mmap
#define __NR_mmap __NR_mmap2
#endif
#define LOADER_MAPS (MAP_PRIVATE | MAP_DENYWRITE)

/* What glibc's loader, its malloc, and our stub ask for. The first is only for a memfd. */
static const struct needed_call loading_calls[] = {
    CALL(memfd_create, false, SOMEWHERE, MFD_CLOEXEC),
    CALL(openat, false, (uint32_t)AT_FDCWD, SOMEWHERE, O_RDONLY | O_CLOEXEC),
    CALL(read, false, 3, SOMEWHERE, 832),
    CALL(mmap, false, 0, 4096, PROT_READ | PROT_EXEC, LOADER_MAPS, 3),
    CALL(mmap, false, SOMEWHERE, 4096, PROT_READ | PROT_WRITE, LOADER_MAPS | MAP_FIXED, 3),
    CALL(mmap, false, 0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1),
    CALL(mprotect, false, SOMEWHERE, 4096, PROT_READ),
    CALL(munmap, false, SOMEWHERE, 4096),
    CALL(close, false, 3),
    CALL(ppoll, false, 0, 0, SOMEWHERE),
    CALL(rt_sigreturn, false, 0),
    CALL(newfstatat, true, 3, SOMEWHERE, SOMEWHERE, AT_EMPTY_PATH),
    CALL(fstat, true, 3, SOMEWHERE),
    CALL(pread64, true, 3, SOMEWHERE, 784, 64),
    CALL(rt_sigprocmask, true, 2, SOMEWHERE, SOMEWHERE, 8),
    CALL(brk, true, SOMEWHERE),
    CALL(futex, true, SOMEWHERE, 129, 1),
    CALL(madvise, true, SOMEWHERE, 4096, MADV_DONTNEED),
    CALL(prlimit64, true, 0, 9, 0, SOMEWHERE),
};

void filters_init(struct filters *filters, struct hold *hold) {
    *filters = (struct filters){0};
    DIR *list = procfs_list(hold->pid);
    for (pid_t tid; (tid = procfs_next(list));) {
        long count = seccomp_count(tid);
        filters->is_strict |= count < 0;
        filters->count = MAX(filters->count, labs(count));
    }
    filters->are_known =
        !filters->is_strict && (!filters->count || seccomp_is_shared(filters->count, hold->pid));
    hold->afresh = !filters->are_known;
}

void filters_deinit(struct filters *filters) {
    free(filters->words);
}

/* The worst that any filter says. */
static uint32_t action_for(const struct filters *filters, const struct needed_call *call) {
    struct seccomp_data data = {call->number, calling_audit_arch, SOMEWHERE, {0}};
    memcpy(data.args, call->arguments, sizeof data.args);
    uint32_t worst = SECCOMP_RET_ALLOW;
    for (size_t at = 0; at < filters->word_count; at += 1 + filters->words[at]) {
        uint32_t action =
            bpf_action((const void *)&filters->words[at + 1], filters->words[at], &data);
        worst =
            bpf_lets_through(action) || (!bpf_lets_through(worst) && action == SECCOMP_RET_ERRNO)
                ? worst
                : action;
    }
    return worst;
}

static bool is_listed(const struct filters *filters, const uint64_t *filter) {
    for (const uint64_t *at = filters->words; at < filter; at += 1 + *at)
        if (*at == *filter && !memcmp(at + 1, filter + 1, *at * sizeof *at))
            return true;
    return false;
}

void filters_read(struct filters *filters, struct hold *hold) {
    for (size_t i = 0; filters->count && i < hold->count; i++) {
        for (long index = 0;; index++) {
            RESERVE(filters->words, filters->capacity, filters->word_count + 1 + BPF_MAXINSNS);
            uint64_t *filter = filters->words + filters->word_count;
            long length = ptrace(GET_FILTER, hold->threads[i].state.tid, index, filter + 1);
            if (length <= 0)
                break;
            *filter = length;
            filters->word_count += is_listed(filters, filter) ? 0 : 1 + length;
        }
    }
    if (filters->word_count && !filters->is_strict) {
        filters->are_known = true;
        hold->afresh = !bpf_lets_through(
            action_for(filters, &(struct needed_call)CALL(restart_syscall, false, 0)));
    }
}

enum cause filters_judge_loading(const struct filters *filters, struct hold *hold, bool by_memfd) {
    if (!filters->are_known)
        return filters->is_strict ? CAUSE_SECCOMP : CAUSE_UNREADABLE_FILTER;
    for (size_t i = !by_memfd; i < COUNT_OF(loading_calls); i++) {
        uint32_t action = action_for(filters, &loading_calls[i]);
        if (!bpf_lets_through(action) &&
            !(loading_calls[i].may_fail && action == SECCOMP_RET_ERRNO)) {
            snprintf(hold->detail, sizeof hold->detail, "%s", loading_calls[i].name);
            return CAUSE_SECCOMP;
        }
    }
    return CAUSE_NONE;
}
