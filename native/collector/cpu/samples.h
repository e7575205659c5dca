/* Writes samples in batches. A batch lists its own threads and stacks, and a stack gives only the
 * frames in which it differs from an earlier one of the batch. So a lost packet costs only its own
 * samples, and nothing here grows with the length of a recording. */
#pragma once

#include "tracked.h"

/* A batch is written when it is this old, at the latest. */
#define BATCH_AGE_NS SECOND_NS

/* `weight` is the time that the sample stands for, in nanoseconds. */
void samples_add(enum view view, struct thread *thread, uint64_t at, uint64_t weight,
                 const struct stack *stack);

/* For the waiters and the holders of locks. A batch has one sample for each lock, thread and stack,
 * however many rounds have seen them. */
void samples_add_for_lock(enum view view, struct thread *thread, uint32_t lock, uint64_t at,
                          uint64_t weight, const struct stack *stack);

/* Writes the batches that were begun before `before`. */
void samples_flush(uint64_t before);
