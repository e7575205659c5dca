/* The ways in which an image ends of its own accord, each of which gets a leak scan. */
#pragma once

/* Registers the exit handlers. Coming first, they run last: after every destructor. */
void ending_init(void);

/* The process is about to end without exit handlers. Safe in a vfork child. */
void ending_now(int code);
