/* Classic BPF, as far as seccomp accepts it: what a filter would say to a system call. No state, so
 * it is safe anywhere. */
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>

#include "compiler.h"

/* One of SECCOMP_RET_*, without its data. */
uint32_t bpf_action(const struct sock_filter *code, size_t length, const struct seccomp_data *call);

static inline bool bpf_lets_through(uint32_t action) {
    return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG;
}
