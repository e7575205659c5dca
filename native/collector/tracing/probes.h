/* The kernel's tracepoints, which include USDT probes once they are registered as uprobes. They
 * become events like the program's own. Each --probe is
 *
 *   ID|KIND OFFSET SIZE;...|DESCRIPTION
 *
 * with one place for each field of the description. KIND is `v` for bytes that lie there, `d` for
 * a __data_loc and `r` for a __rel_loc. `t` is for a string of the program's: a block of its
 * memory, with zeros for what could not be read, after the low 32 bits of its address. A - after
 * the ID says that some of the probe's fields are left out. */
#pragma once

#include "base/support.h"

/* Follows a command from its exec on, or with 0, what has been attached to. Ends the collector if
 * it cannot. */
void probes_open(pid_t pid);

/* Follows a thread of an attach, and all that it starts from now on. A failure ends the collector
 * before `probes_open`, and is a gap after it. */
void probes_follow(pid_t pid);

/* Switches those whose names fit, and returns whether there were any. */
bool probes_switch(const char *glob, bool on);

void probes_write_totals(void);
/* The same, and the next chunk counts from zero. */
void probes_end_chunk(void);

/* Call after the last drain. */
void probes_close(void);
