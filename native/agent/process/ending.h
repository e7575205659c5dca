/* The ways in which an image ends of its own accord, each of which gets a leak scan. */
#pragma once

#include "scan/scan.h"

/* Registers the exit handlers. Coming first, they run last: after every destructor. */
void ending_init(void);

/* The process is about to end without exit handlers. Safe in a vfork child. */
void ending_now(int code);

/* The calling thread is about to end, which ends the process if it has no other. */
void ending_of_thread(int code);

/* The scan at an exit or an exec. */
void ending_scan(struct departure departure);
