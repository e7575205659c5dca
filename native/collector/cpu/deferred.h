/* Perf samples that wait a moment, because they are in Python code that no reading has met yet. */
#pragma once

#include "tracked.h"

bool deferred_has_room(void);

/* `stack` has the sample's kernel frames first, `given` of them. Both are copied. */
void deferred_add(struct thread *thread, const struct snapshot *snapshot, const struct stack *stack,
                  size_t given, uint64_t weight);

/* Walks and writes those that have waited long enough by `now`. NEVER means all. */
void deferred_poll(uint64_t now);

/* The same for all of a thread's, while its process is still the one that they were taken in. */
void deferred_finish(const struct thread *thread);

/* The same for all of a process's, if a mapping is about to replace code that they may be in. */
void deferred_before_mapping(const struct process *process, uint64_t start, uint64_t end);
