/* Whether a stopped thread could call dlopen where it is. Its whole stack must be known, and show
 * that it is not in the allocator, the loader or a busy part of libc, nor was when a signal came.
 */
#pragma once

#include "landmarks.h"

/* dlopen's stack, with the frame above it. */
#define SAFE_STACK_BYTES (48u << 10)

/* Returns NULL if it could, or else where it is, such as "in the allocator". */
const char *safe_point_objection(const struct landmarks *landmarks, const struct held *thread);
