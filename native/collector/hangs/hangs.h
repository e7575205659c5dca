/* A snapshot that also says what each thread waits for, and who could end that wait.
 *
 * Nothing holds the tree still, so facts that are read one after another need never have been true
 * together. Hence every thread is looked at before the first fact is read, and again after the
 * last. Those that were asleep both times, and were not switched to in between, are still: they all
 * slept through all of it, and so took no lock, let go of none, and closed no file. Only waits
 * among such threads can prove a deadlock. */
#pragma once

#include <stdint.h>

void hangs_snapshot(void);

/* With --off-cpu, such a snapshot goes into the recording if it may show a deadlock. One is tried
 * when a wait for a lock has lasted a second, since the program may well be killed before the end.
 * Pipes, children and file locks take a search of all /proc, so they wait for the end. */
void hangs_poll(uint64_t now);
void hangs_finish(void);
