/* Each mode is a function. Tests find a line by the word in the comment at its end. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wpragmas"
#pragma GCC diagnostic ignored "-Wuse-after-free"
#pragma GCC diagnostic ignored "-Wfree-nonheap-object"
#pragma GCC diagnostic ignored "-Wmismatched-new-delete"

#define MODE(name)                           \
    if (argc > 1 && !strcmp(argv[1], #name)) \
    return name(), puts("done") < 0

#define CHECK(condition) ((condition) ? (void)0 : (void)(puts(#condition), exit(97)))

/* So that the compiler sees no mistake. */
static inline size_t opaque(size_t number) {
    volatile size_t copy = number;
    return copy;
}

static inline void in_child(void (*work)(void)) {
    int status;
    if (!fork()) {
        work();
        exit(0);
    }
    CHECK(wait(&status) > 0 && (!WIFEXITED(status) || !WEXITSTATUS(status)));
}
