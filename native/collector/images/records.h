/* Gives each record of an image's log to the part that knows its type. */
#pragma once

#include "segments/log.h"

/* Reads the new ones. Once the writers are gone, unfinished ones are passed over. */
void records_drain(struct log *log, bool writers_gone);
