/* All of CPU recording, as the main loop sees it. Each call does nothing without --cpu. */
#pragma once

#include "base/support.h"

/* perf_open, with the readers of this folder. Task records are read without --cpu too. */
int cpu_open_perf(void);

/* Call once the command has been forked and the perf events are open or refused. */
void cpu_follow_command(pid_t pid);

/* Writes how samples are taken, as fields of `recording_start`. */
void cpu_put_settings(void);

/* Writes the samples and the accounts so far, for a reader that is waiting. */
void cpu_refresh(void);

/* The last chance to read a child's clocks. */
void cpu_before_reaping(pid_t pid);

/* `at` is the end of the recording. */
void cpu_finish(uint64_t at);
