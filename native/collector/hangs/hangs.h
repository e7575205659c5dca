/* A snapshot that also says what each thread waits for, and who could end that wait.
 *
 * Nothing holds the tree still, so facts that are read one after another need never have been true
 * together. Hence every thread is looked at before the first fact is read, and again after the
 * last. Those that were asleep both times, and were not switched to in between, are still: they all
 * slept through all of it, and so took no lock, let go of none, and closed no file. Only waits
 * among such threads can prove a deadlock. */
#pragma once

void hangs_snapshot(void);
