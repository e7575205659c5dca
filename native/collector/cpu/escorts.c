#include "escorts.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/procfs.h"
#include "output/trace.h"
#include "perf/perf.h"
#include "ptrace/seize.h"
#include "resume.h"
#include "stopped.h"
#include "tracee.h"

#define STACK_BYTES (256u << 10)
#define FIRST_PAUSE_NS 10000
#define LONGEST_PAUSE_NS 1000000
#define SLOW_NS (2 * MILLISECOND_NS)
#define PENDING_LOOKED_AT 8
#define MOST_NEWCOMERS 64

struct member {
    pid_t tid;
    int error; /* of its seizure */
    int stop;  /* that it is being kept in */
    bool is_addressed, is_traced, is_asked;
    uint64_t weight;
    struct stopped_sample *sample; /* NULL if it is only watched over */
    bool has_sample;
};

/* Until it is done, the main thread reads only the tids. */
static struct escort {
    struct escort *next;
    pthread_t thread;
    pid_t pid;
    pid_t tracer; /* set as it ends */
    uint64_t began;
    bool has_resumed;
    uint32_t cut_calls;
    size_t count, capacity;
    struct member members[];
} *escorts;

#define EACH_MEMBER(member, escort)                 \
    for (struct member *member = (escort)->members; \
         member < (escort)->members + LOAD((escort)->count); member++)

/* As in si_status, or 0 if it has not stopped. */
static int stop_of(pid_t tid) {
    siginfo_t info;
    if (ptrace(PTRACE_GETSIGINFO, tid, 0, &info))
        return 0;
    return info.si_code >> 8 == PTRACE_EVENT_STOP ? info.si_code : info.si_signo;
}

static void ask(struct member *member) {
    member->is_asked = member->is_traced && !ptrace(PTRACE_INTERRUPT, member->tid, 0, 0);
}

static void release(struct member *member) {
    member->is_traced = !stopped_release(member->tid, member->stop);
    member->stop = 0;
}

static void resume(struct escort *escort, pid_t tid, int stop) {
    enum resumed resumed = seized_stop_is_our_doing(tid, stop)
                               ? resume_call(tid, 0, &(struct call){0})
                               : RESUMED_AS_IT_WAS;
    escort->has_resumed |= resumed != RESUMED_AS_IT_WAS && stop != SIGSTOP && stop != SIGPIPE;
    escort->cut_calls += resumed == RESUMED_CUT;
}

/* Deals with each that has stopped. It goes on, unless it is addressed and has given its sample, or
 * was asked for none, or job control has stopped it. */
static void attend(struct escort *escort) {
    EACH_MEMBER(member, escort) {
        int stop = member->is_traced && !member->stop ? stop_of(member->tid) : 0;
        if (!stop)
            continue;
        bool gives_sample = member->is_asked && member->sample && !member->has_sample;
        if (gives_sample)
            stopped_take(member->sample, member->tid, stop);
        else
            resume(escort, member->tid, stop);
        if ((member->is_asked && (member->is_addressed || !gives_sample)) ||
            (stop >> 8 && (stop & 0xff) != SIGTRAP))
            member->stop = stop;
        else
            ptrace(PTRACE_CONT, member->tid, 0, (long)(stop >> 8 ? 0 : stop));
        member->has_sample |= gives_sample;
        member->is_asked = false;
    }
}

/* One that is slow is asked again, since an exec may have put another thread in its place. A main
 * thread that has left can be asked, and never answers. */
static void await(struct escort *escort, struct member *member) {
    struct proc_stat stat;
    for (long pause_ns = FIRST_PAUSE_NS; attend(escort), member->is_asked;
         pause_ns += pause_ns / 2) {
        nanosleep(&(struct timespec){.tv_nsec = pause_ns}, NULL);
        if (pause_ns < LONGEST_PAUSE_NS)
            continue;
        pause_ns = LONGEST_PAUSE_NS;
        if (!procfs_stat(escort->pid, member->tid, &stat) || stat.is_exiting)
            member->is_asked = false;
        else if (stat.state != 't')
            ask(member);
    }
}

/* Whether the process has a signal waiting that this thread would take. */
static bool has_pending(pid_t tid, uint64_t blocked) {
    enum { PEEK_SIGNALS = 0x4209, SHARED = 1 };
    struct {
        uint64_t first;
        uint32_t flags, count;
    } wanted = {0, SHARED, PENDING_LOOKED_AT};
    siginfo_t signals[PENDING_LOOKED_AT];
    long count = tracee_request(PEEK_SIGNALS, tid, (uintptr_t)&wanted, (uintptr_t)signals);
    while (count-- > 0)
        if (!(blocked & SIGNAL_BIT(signals[count].si_signo)))
            return true;
    return false;
}

/* A thread that was woken for a signal, and finds that another has taken it, does not stop. */
static void stop_the_woken(struct escort *escort, pid_t addressed) {
    struct proc_signals signals = procfs_signals(addressed);
    struct proc_stat stat;
    if (!(signals.pending & ~signals.blocked & ~signals.caught))
        return;
    EACH_MEMBER(member, escort)
        if (!member->stop && procfs_stat(escort->pid, member->tid, &stat) && stat.state == 'R')
            ask(member);
    EACH_MEMBER(member, escort)
        if (member->is_asked)
            await(escort, member);
}

/* Threads that have started since the process was surveyed must be watched over too. */
static void take_in_newcomers(struct escort *escort) {
    DIR *list = procfs_list(escort->pid);
    for (pid_t tid; (tid = procfs_next(list));) {
        bool is_known = tid == escort->pid;
        EACH_MEMBER(member, escort)
            is_known |= member->tid == tid;
        if (is_known || escort->count == escort->capacity)
            continue;
        struct member *newcomer = &escort->members[escort->count];
        newcomer->tid = tid;
        STORE(escort->count, escort->count + 1); /* first, so that nobody else waits for it */
        newcomer->is_traced = !(newcomer->error = seize(tid, NULL));
    }
}

static void sample_addressed(struct escort *escort, struct member *member) {
    enum { GET_MASK = 0x420a };
    uint64_t blocked = 0;
    take_in_newcomers(escort);
    member->is_traced = !(member->error = seize(member->tid, NULL));
    ask(member);
    take_in_newcomers(escort);
    await(escort, member);
    if (!member->stop)
        return;
    tracee_request(GET_MASK, member->tid, sizeof blocked, (uintptr_t)&blocked);
    if (has_pending(member->tid, blocked))
        stop_the_woken(escort, member->tid);
    release(member);
}

/* A parent that is traced gets signals of its own, so it is watched over only beside its like. */
static void *run(void *context) {
    struct escort *escort = context;
    bool samples_parent = false;
    prctl(PR_SET_TIMERSLACK, 1);
    EACH_MEMBER(member, escort)
        samples_parent |= member->sample && procfs_has_children(escort->pid, member->tid);
    EACH_MEMBER(member, escort) {
        if (member->sample ? !member->is_addressed
                           : samples_parent || !procfs_has_children(escort->pid, member->tid))
            member->is_traced = !(member->error = seize(member->tid, NULL));
        if (member->sample)
            ask(member);
    }
    EACH_MEMBER(member, escort)
        if (member->is_addressed)
            sample_addressed(escort, member);
    EACH_MEMBER(member, escort)
        if (member->is_asked)
            await(escort, member);
    attend(escort);
    EACH_MEMBER(member, escort)
        if (member->stop)
            release(member);
    STORE(escort->tracer, syscall(SYS_gettid));
    return NULL;
}

bool thread_is_addressed(const struct thread *thread) {
    pid_t pid = thread->process->pid;
    return thread->tid == pid || procfs_has_children(pid, thread->tid);
}

bool escort_is_needed(const struct thread *thread) {
    return thread->process->live_threads > 1 && thread_is_addressed(thread);
}

static bool start(struct escort *escort) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int error = pthread_create(&escort->thread, &attributes, run, escort);
    pthread_attr_destroy(&attributes);
    return !error;
}

static void conclude(struct escort *escort) {
    struct process *process = process_find(escort->pid);
    EACH_MEMBER(member, escort) {
        struct thread *thread = member->sample ? thread_find(member->tid) : NULL;
        if (thread && !perf_is_open())
            stopped_note_seizure(thread, member->error);
        if (thread && member->has_sample)
            stopped_record(member->sample, thread, member->weight);
        if (member->sample)
            stopped_deinit(member->sample);
        free(member->sample);
    }
    if (escort->cut_calls)
        send_cpu_loss(now_ns(), escort->pid, "call-cut", escort->cut_calls);
    if (escort->has_resumed && !perf_is_open())
        send_cpu_loss(now_ns(), escort->pid, "ignored-signals", 0);
    if (process) {
        process->has_escort = false;
        process->takes_ignored_signals = escort->has_resumed;
    }
    free(escort);
}

void escort_begin(struct process *process) {
    size_t capacity = process->live_threads + MOST_NEWCOMERS;
    struct escort *escort = allocate(sizeof *escort + capacity * sizeof(struct member));
    escort->capacity = capacity;
    escort->pid = process->pid;
    escort->began = now_ns();
    for (struct thread *thread = process->threads; thread; thread = thread->next) {
        thread->is_escorted = thread->due;
        if (thread->exited_at || thread->is_seized)
            continue;
        escort->members[escort->count++] = (struct member){
            thread->tid, .is_addressed = thread->due == DUE_WITH_ESCORT, .weight = thread->owed_ns,
            .sample = thread->due ? allocate(sizeof(struct stopped_sample)) : NULL};
        if (thread->due)
            stopped_prepare(escort->members[escort->count - 1].sample, thread);
        thread->owed_ns = thread->due ? 0 : thread->owed_ns;
    }
    if (!start(escort)) { /* at a limit on processes */
        conclude(escort);
        return;
    }
    escort->next = escorts;
    escorts = escort;
    process->has_escort = true;
}

/* A seize waits for an exec that is under way, and the exec for the threads that it has killed. */
static void reap_the_killed(struct escort *escort) {
    struct proc_stat stat;
    EACH_MEMBER(member, escort)
        if (member->tid != escort->pid && procfs_stat(escort->pid, member->tid, &stat) &&
            stat.state == 'Z')
            waitpid(member->tid, NULL, WNOHANG | __WALL);
}

/* A join alone would return before the kernel has let go of the members. */
static bool has_ended(const struct escort *escort) {
    pid_t tracer = LOAD(escort->tracer);
    return tracer && syscall(SYS_tgkill, getpid(), tracer, 0);
}

bool escorts_collect(void) {
    for (struct escort **link = &escorts, *escort; (escort = *link);) {
        if (has_ended(escort)) {
            *link = escort->next;
            pthread_join(escort->thread, NULL);
            conclude(escort);
            continue;
        }
        if (now_ns() - escort->began > SLOW_NS)
            reap_the_killed(escort);
        link = &escort->next;
    }
    return escorts;
}

bool escorts_have(pid_t tid) {
    for (struct escort *escort = escorts; escort; escort = escort->next)
        EACH_MEMBER(member, escort)
            if (member->tid == tid || escort->pid == tid)
                return true;
    return false;
}
