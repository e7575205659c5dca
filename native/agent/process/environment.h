/* The environment that takes the agent into the next program, whatever the caller did to its own.
 * Changes no state, so it is safe in a vfork child, in a signal handler and under threads. */
#pragma once

#include "carried_filters.h"
#include "segment.h"

struct passage {
    char *const *envp;
    bool preload;     /* whether the next program is to get the agent */
    enum cause cause; /* if not, why; none if that is what the user asked for */
    struct carried_filters filters;
    size_t room;    /* bytes needed for a changed copy; 0 if `envp` will do as it is */
    bool is_mapped; /* whether that room is, or is on the stack */
};

/* Call once, at the start. */
void passage_init(void);

/* `new_process` is for the spawn functions, which fork as well. */
struct passage passage_plan(char *const *envp, bool new_process);

/* After E2BIG, which our variables may have caused: changes the plan to do without them, in the
 * same room. False if it had none. */
bool passage_lighten(struct passage *passage);

char *const *passage_build(const struct passage *passage, void *room);

/* Room for the copy. */
#define PASSAGE_ROOM(passage) \
    ((passage).is_mapped ? passage_map(&(passage)) : __builtin_alloca((passage).room + 1))

void *passage_map(const struct passage *passage);
void passage_release(const struct passage *passage, void *room);
