/* What the collector told the agent through the environment. Copied at the start, since programs
 * clear and overwrite theirs; constant after that. */
#pragma once

#include "segment.h"

extern struct config {
    uint64_t token;
    uint32_t uid;
    long seccomp_filters; /* those that the collector itself runs under */
    uint32_t flags;
    uint32_t chunk_limit;
    const char *socket;
    const char *preload;
    const char *selectors; /* NUL-separated, each after a + or -, or a rule's sign */
    const char *variable;  /* the whole NAME=value */
} config;

/* Returns false if there is none, and the agent has nothing to do. */
bool config_init(char **envp);

/* Whether a selector with this sign matches any of `names`, which ends with NULL. */
bool config_selects(char sign, const char *const *names);
bool config_has_selector(char sign);
