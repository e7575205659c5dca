#include "true_time.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#define PRELOAD "LD_PRELOAD="
#define SET_ASIDE "FORKTAIL_SET_ASIDE_"

static bool starts_with(const char *text, const char *prefix) {
    return !strncmp(text, prefix, strlen(prefix));
}

void true_time_ensure(char **argv) {
    char **faking = NULL, *renamed;
    for (char **variable = environ; *variable; variable++) {
        if (starts_with(*variable, SET_ASIDE PRELOAD)) {
            *variable += strlen(SET_ASIDE);
            return;
        }
        if (starts_with(*variable, PRELOAD) &&
            (strstr(*variable, "libfaketime") || strstr(*variable, "datefudge")))
            faking = variable;
    }
    if (!faking || asprintf(&renamed, SET_ASIDE "%s", *faking) < 0)
        return;
    *faking = renamed;
    execv((const char *)getauxval(AT_EXECFN), argv);
    *faking += strlen(SET_ASIDE);
}
