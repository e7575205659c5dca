/* What the tracepoint programs share. */
#pragma once

#include <forktail.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), _exit(99)))

/* Runs the function that the first argument names. */
#define SCENE(name)              \
    if (!strcmp(argv[1], #name)) \
        return name(), 0;

/* Says who it thinks wrote it, for the tests to compare with the event's context. */
#define MARK(name, number)                                              \
    FORKTAIL_EVENT(app, name, FT_I32(i, number), FT_I32(pid, getpid()), \
                   FT_I32(tid, syscall(SYS_gettid)))

static inline int status_of(pid_t child) {
    int status;
    CHECK(waitpid(child, &status, 0) == child);
    return status;
}
