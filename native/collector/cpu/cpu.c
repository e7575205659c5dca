#include "cpu.h"

#include "accounts.h"
#include "base/options.h"
#include "base/procfs.h"
#include "deferred.h"
#include "output/trace.h"
#include "perf/perf.h"
#include "rounds.h"
#include "samples.h"
#include "survey.h"
#include "tasks.h"
#include "ticks.h"
#include "waits.h"

int cpu_open_perf(void) {
    return perf_open(&(struct perf_readers){&task_reader, &tick_reader, &exit_reader});
}

void cpu_follow_command(pid_t pid) {
    struct proc_stat stat;
    if (!options.cpu || !procfs_stat(pid, 0, &stat))
        return;
    struct process *process = process_add(pid, now_ns());
    process->is_polled = !perf_is_open();
    process->layout = stat.layout;
    process->has_execed = stat.has_execed;
    thread_add(process, pid, stat.name);
    if (options.background) /* it has been forktail until now */
        accounts_begin(process);
}

void cpu_put_settings(void) {
    bool by_perf = options.cpu && perf_is_open();
    if (!by_perf)
        options.frequency = options.frequency_is_given
                                ? MIN(options.frequency, ROUNDS_MAX_FREQUENCY)
                                : ROUNDS_DEFAULT_FREQUENCY;
    put_string(!options.cpu         ? ""
               : !by_perf           ? "ptrace"
               : sampling.by_cycles ? "cycles"
                                    : "cpu-clock");
    PUT(uint32_t, options.frequency);
    PUT(uint8_t, !by_perf || sampling.in_kernel);
    PUT(uint32_t, by_perf ? sampling.stack_bytes : 0);
}

void cpu_refresh(void) {
    if (!options.cpu)
        return;
    for (struct process *process = processes; process; process = process->next)
        process->account.next_poll = 0;
    deferred_poll(NEVER);
    accounts_poll(now_ns());
    samples_flush(NEVER);
}

void cpu_before_reaping(pid_t pid) {
    struct process *process = process_find(pid);
    if (process)
        accounts_update(process);
}

void cpu_finish(uint64_t at) {
    if (!options.tracks)
        return;
    for (struct process *process = processes; process; process = process->next)
        for (struct thread *thread = process->threads; thread; thread = thread->next)
            wait_end(thread, at);
    deferred_poll(NEVER);
    rounds_finish();
    if (options.cpu)
        ticks_finish();
    for (struct process *process = processes; process; process = process->next)
        if (process->is_polled && !process->exited_at)
            survey_changes(process);
    accounts_finish();
    samples_flush(NEVER);
}
