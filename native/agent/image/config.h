/* What the collector told the agent, through the environment or the door. It is copied, since
 * programs clear and overwrite their environment, and changes only with the other threads stopped.
 */
#pragma once

#include "segment.h"

extern struct config {
    uint64_t token;
    uint32_t uid;
    long seccomp_filters; /* those that the collector itself runs under */
    uint32_t flags;
    uint32_t chunk_limit;
    uint32_t sample_bytes;
    uint64_t clock_distance; /* from the recording's clock to the wall clock */
    const char *socket;
    const char *preload;
    const char *selectors; /* NUL-separated, each after a + or -, or a rule's sign */
    const char *variable;  /* the whole NAME=value */
} config;

/* Returns false if there is none, and the agent has nothing to do. */
bool config_init(char **envp);

/* The same from the whole NAME=value, for an attach. */
bool config_replace(const char *variable);

/* Whether `variable` is the present one, or the one that the program started with. */
bool config_has_been(const char *variable);

/* Whether a selector with this sign matches any of `names`, which ends with NULL. */
bool config_selects(char sign, const char *const *names);
bool config_has_selector(char sign);
