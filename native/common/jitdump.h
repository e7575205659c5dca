/* A JIT tells profilers of its jitdump file by mapping it as code. Safe anywhere. */
#pragma once

#include "compiler.h"

/* The PID of a path that ends in /jit-PID.dump, or 0. */
static inline uint32_t jitdump_pid(const char *path) {
    const char *name = path;
    for (; *path; path++)
        name = *path == '/' ? path + 1 : name;
    uint32_t pid = 0;
    for (const char *form = "jit-#.dump"; *form; form++) {
        while (*form == '#' && *name >= '0' && *name <= '9')
            pid = 10 * pid + *name++ - '0';
        if (*form != '#' && *form != *name++)
            return 0;
    }
    return !*name || *name == ' ' ? pid : 0; /* it may be marked as deleted */
}

static inline bool jitdump_is_of(const char *path, uint32_t pid) {
    return pid && jitdump_pid(path) == pid;
}
