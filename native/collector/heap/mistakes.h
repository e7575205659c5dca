/* Crashes and heap errors, from an image's log to the recording. */
#pragma once

#include "segments/log.h"

/* For the next record, which is a RECORD_ERROR or a RECORD_ERROR_THREAD. */
void mistakes_read(struct log *log, struct record header);

/* Writes how often each has been made, and how many were dropped, where that has changed. */
void mistakes_write_counts(struct log *log);

/* Call after that. A later chunk in which a mistake is made again tells of it as if it were new. */
void mistakes_end_chunk(struct log *log);
