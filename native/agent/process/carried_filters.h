/* Seccomp filters outlive an exec, and a process cannot read its own. So the ones that the agent
 * has seen travel in the environment, one to a variable, for the next agent to obey:
 *
 *   FORKTAIL_FILTER_N=COUNT,INSTRUCTION,...
 *
 * COUNT is how many the kernel has in all, by which the next agent notices any that came in unseen.
 * The numbers are decimal, and an instruction is its eight bytes. But for carried_filters_adopt,
 * nothing here changes state, so it is safe in a vfork child, in a signal handler and under
 * threads.
 */
#pragma once

#include "base/text.h"

#define FILTER_VARIABLE "FORKTAIL_FILTER_"

struct carried_filters {
    size_t count;      /* of variables */
    size_t text_bytes; /* at most */
    long kernel_count;
    bool are_inherited; /* so the variables that this program was given will do */
};

/* Call before the agent's first system call. False if it must make none. */
bool carried_filters_adopt(char *const *envp);

/* Forgets them if the kernel has none: the environment may have come by another way than exec. */
void carried_filters_confirm(long kernel_count);

/* False if the next agent could not be loaded or connect, or a filter is unknown. */
bool carried_filters_plan(struct carried_filters *plan);

/* Writes the variables into `text`, and their addresses from `list` on. Returns the list's end. */
char **carried_filters_write(const struct carried_filters *plan, struct text *text, char **list);
