/* How much of an image's heap --memcheck has watched. */
#pragma once

#include "segments/log.h"

/* Writes nothing without --memcheck, or if nothing has changed. */
void coverage_write(struct log *log);
