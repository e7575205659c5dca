#include "escorts.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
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
#define MOST_LISTINGS 4
#define QUIET_NS (MILLISECOND_NS / 2)
#define LONGEST_SETTLING_NS (10 * MILLISECOND_NS)

struct member {
    struct member *next;
    pid_t tid;
    int error; /* of its seizure */
    int stop;  /* that it is being kept in */
    bool is_addressed, is_parent, is_spared;
    bool is_stranger; /* a process that a member has cloned */
    bool is_considered, is_traced, is_asked;
    uint64_t weight;
    struct stopped_sample *sample; /* NULL if it is only watched over */
    bool has_sample;
};

/* Until it is done, the main thread reads only `pid`, `tracer` and `began`. */
static struct escort {
    struct escort *next;
    pthread_t thread;
    pid_t pid;
    pid_t tracer; /* set as it ends */
    uint64_t began;
    bool samples_parent;
    bool has_addressed; /* which are traced by now */
    uint32_t signals;   /* ignored ones that have been seen */
    bool has_resumed;
    uint32_t cut_calls;
    struct member *members;
    struct id_map known; /* their tids */
} *escorts;

#define EACH_MEMBER(member, escort) \
    for (struct member *member = (escort)->members; member; member = member->next)

static struct member *member_of(struct escort *escort, pid_t tid) {
    if ((*id_map_slot(&escort->known, tid))++)
        EACH_MEMBER(member, escort)
            if (member->tid == tid)
                return member;
    struct member *member = allocate(sizeof *member);
    *member = (struct member){escort->members, .tid = tid};
    return escort->members = member;
}

static bool is_thread_of(pid_t pid, pid_t tid) {
    return !syscall(SYS_tgkill, pid, tid, 0) || errno != ESRCH;
}

/* As in si_status, or 0 if it has not stopped. */
static int stop_of(pid_t tid) {
    siginfo_t info;
    if (ptrace(PTRACE_GETSIGINFO, tid, 0, &info))
        return 0;
    int event = info.si_code >> 8;
    return event == PTRACE_EVENT_STOP || event == PTRACE_EVENT_CLONE ? info.si_code : info.si_signo;
}

static bool is_job_control(int stop) {
    return stop >> 8 && (stop & 0xff) != SIGTRAP;
}

static void trace(struct member *member) {
    member->error = ptrace(PTRACE_SEIZE, member->tid, 0, (long)PTRACE_O_TRACECLONE) ? errno : 0;
    member->is_traced = !member->error;
}

static void ask(struct member *member) {
    member->is_asked = member->is_traced && !ptrace(PTRACE_INTERRUPT, member->tid, 0, 0);
}

static void go_on(struct member *member) {
    ptrace(PTRACE_CONT, member->tid, 0, (long)(member->stop >> 8 ? 0 : member->stop));
    member->stop = 0;
}

static void release(struct member *member) {
    member->is_traced = !stopped_release(member->tid, member->stop);
    member->stop = 0;
}

/* The newborn is traced already, and stops before its first instruction. Its parent is still in the
 * call, and this stop has used up any request for one. */
static void take_in_newborn(struct escort *escort, struct member *parent) {
    unsigned long tid;
    if (!ptrace(PTRACE_GETEVENTMSG, parent->tid, 0, &tid)) {
        struct member *newborn = member_of(escort, tid);
        newborn->is_considered = newborn->is_traced = true;
        newborn->is_stranger = !is_thread_of(escort->pid, tid);
    }
    if (parent->is_asked)
        ask(parent);
    go_on(parent);
}

/* It goes on, unless it is addressed and has given its sample, or job control has stopped it. Once
 * an ignored signal has come, all stay: one that goes on takes the signal that has woken another,
 * which then returns from its call without a stop. */
static void take_stop(struct escort *escort, struct member *member) {
    int stop = member->stop;
    bool is_our_doing = seized_stop_is_our_doing(member->tid, stop);
    escort->signals += is_our_doing && !(stop >> 8) && stop != SIGSTOP && stop != SIGPIPE;
    if (member->is_asked && member->sample && !member->has_sample) {
        stopped_take(member->sample, member->tid, stop);
        member->has_sample = true;
    } else if (is_our_doing) {
        enum resumed resumed = resume_call(member->tid, 0, &(struct call){0});
        escort->has_resumed |= resumed != RESUMED_AS_IT_WAS && escort->signals;
        escort->cut_calls += resumed == RESUMED_CUT;
    }
    member->is_asked = false;
    if (!member->is_addressed && !is_job_control(stop) &&
        !(escort->has_addressed && escort->signals))
        go_on(member);
}

static void attend(struct escort *escort) {
    EACH_MEMBER(member, escort) {
        if (!member->is_traced || member->stop || !(member->stop = stop_of(member->tid)))
            continue;
        if (member->is_stranger)
            release(member);
        else if (member->stop >> 8 == PTRACE_EVENT_CLONE)
            take_in_newborn(escort, member);
        else
            take_stop(escort, member);
    }
}

/* For when one sleeps in the kernel, where it may be waiting for one of these. */
static void keep_none(struct escort *escort) {
    EACH_MEMBER(member, escort)
        if (member->stop && !is_job_control(member->stop))
            (member->is_addressed ? release : go_on)(member);
}

static void pause_for(long ns) {
    nanosleep(&(struct timespec){.tv_nsec = ns}, NULL);
}

/* One that is slow is asked again, since an exec may have put another thread in its place. A main
 * thread that has left can be asked, and never answers. */
static void await_the_asked(struct escort *escort) {
    struct proc_stat stat;
    for (long pause_ns = FIRST_PAUSE_NS;; pause_ns = MIN(pause_ns * 3 / 2, LONGEST_PAUSE_NS)) {
        bool is_any_left = false;
        attend(escort);
        EACH_MEMBER(member, escort) {
            if (member->is_asked && pause_ns == LONGEST_PAUSE_NS) {
                if (!procfs_stat(escort->pid, member->tid, &stat) || stat.is_exiting)
                    member->is_asked = false;
                else if (stat.state != 't')
                    ask(member);
                if (member->is_asked && stat.state != 't' && stat.state != 'R')
                    keep_none(escort);
            }
            is_any_left |= member->is_asked;
        }
        if (!is_any_left)
            return;
        pause_for(pause_ns);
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

/* A thread that was woken for a signal, and finds that another has taken it, does not stop. Returns
 * whether an ignored signal was waiting. */
static bool stop_the_woken(struct escort *escort, pid_t addressed) {
    struct proc_signals signals = procfs_signals(addressed);
    struct proc_stat stat;
    if (!(signals.pending & ~signals.blocked & ~signals.caught))
        return false;
    escort->signals++;
    EACH_MEMBER(member, escort)
        if (!member->stop && procfs_stat(escort->pid, member->tid, &stat) && stat.state == 'R')
            ask(member);
    await_the_asked(escort);
    return true;
}

/* Waits for a moment at which to let it go. While signals keep coming, each stops one more thread,
 * until one stays waiting. Further ones of its number then wake nobody. */
static void settle(struct escort *escort, struct member *member) {
    enum { GET_MASK = 0x420a };
    uint64_t blocked = 0, began = now_ns(), quiet_at = 0;
    tracee_request(GET_MASK, member->tid, sizeof blocked, (uintptr_t)&blocked);
    for (uint32_t seen = 0; member->stop; pause_for(FIRST_PAUSE_NS), attend(escort)) {
        uint64_t now = now_ns();
        quiet_at = escort->signals == seen ? quiet_at : now + QUIET_NS;
        seen = escort->signals;
        bool has_come = has_pending(member->tid, blocked) && stop_the_woken(escort, member->tid);
        if ((has_come ? escort->signals == seen + 1 : now >= quiet_at) ||
            now > began + LONGEST_SETTLING_NS)
            return;
    }
}

static bool may_be_cloning(pid_t tid) {
    enum { NARROW_CLONE = 120, CLONE3 = 435 };
    char text[16] = "";
    read_proc(tid, "syscall", text, sizeof text);
    int call = atoi(text);
    return *text == 'r' /* "running" */ || call == SYS_clone || call == NARROW_CLONE ||
           call == CLONE3;
}

/* Returns whether there was any. */
static bool list_newcomers(struct escort *escort) {
    const struct member *newest = escort->members;
    DIR *list = procfs_list(escort->pid);
    for (pid_t tid; (tid = procfs_next(list));)
        if (!id_map_find(&escort->known, tid))
            member_of(escort, tid)->is_parent = procfs_has_children(escort->pid, tid);
    return escort->members != newest;
}

/* A clone that began before its thread was traced gives a thread that is not. A stop shows that it
 * is over, and the next listing has that thread. Returns false if one must not be stopped.
 *
 * A parent that is traced gets signals of its own, so it is watched over only beside its like. */
static bool watch_over_the_new(struct escort *escort) {
    bool is_safe = true;
    EACH_MEMBER(member, escort) {
        if (member->is_considered || member->is_addressed)
            continue;
        member->is_considered = true;
        if (member->is_parent && !escort->samples_parent)
            continue;
        trace(member);
        if (!member->sample && (escort->has_addressed || !may_be_cloning(member->tid)))
            continue;
        is_safe &= !member->is_spared;
        if (!member->is_spared)
            ask(member);
    }
    return is_safe;
}

/* Threads that are not watched over may start others without end, so a few listings must do. */
static bool watch_over_all(struct escort *escort) {
    bool is_safe = true;
    for (int listings = 1;; listings++) {
        is_safe &= watch_over_the_new(escort);
        await_the_asked(escort);
        if (!list_newcomers(escort) || listings == MOST_LISTINGS)
            return is_safe;
    }
}

/* One of them may itself have been in a clone, so the threads are listed again. */
static void sample_addressed(struct escort *escort) {
    escort->has_addressed = true;
    watch_over_the_new(escort);
    EACH_MEMBER(member, escort) {
        if (member->is_addressed) {
            trace(member);
            ask(member);
        }
    }
    await_the_asked(escort);
    if (list_newcomers(escort))
        watch_over_the_new(escort);
    EACH_MEMBER(member, escort) {
        if (member->is_addressed && member->stop)
            settle(escort, member);
        if (member->is_addressed && member->stop) {
            release(member);
            stop_the_woken(escort, member->tid);
        }
    }
}

static void *run(void *context) {
    struct escort *escort = context;
    prctl(PR_SET_TIMERSLACK, 1);
    EACH_MEMBER(member, escort) {
        member->is_parent = procfs_has_children(escort->pid, member->tid);
        escort->samples_parent |= member->sample && member->is_parent;
    }
    if (watch_over_all(escort))
        sample_addressed(escort);
    attend(escort);
    for (int is_early = 1; is_early >= 0; is_early--)
        EACH_MEMBER(member, escort)
            if (member->stop && (member->is_parent || member->tid == escort->pid) == is_early)
                release(member);
    STORE(escort->tracer, syscall(SYS_gettid));
    return NULL;
}

/* We hear of a new thread late, but its process's folder has a link for each at once. */
static bool has_threads(const struct process *process) {
    char path[32];
    struct stat folder;
    snprintf(path, sizeof path, "/proc/%d/task", process->pid);
    return process->live_threads > 1 || (!stat(path, &folder) && folder.st_nlink > 3);
}

bool escort_is_needed(const struct thread *thread) {
    pid_t pid = thread->process->pid;
    return has_threads(thread->process) &&
           (thread->tid == pid || procfs_has_children(pid, thread->tid));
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
    for (struct member *member; (member = escort->members); free(member)) {
        escort->members = member->next;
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
    free(escort->known.entries);
    free(escort);
}

void escort_begin(struct process *process) {
    struct escort *escort = allocate(sizeof *escort);
    escort->pid = process->pid;
    escort->began = now_ns();
    for (struct thread *thread = process->threads; thread; thread = thread->next) {
        thread->is_escorted = thread->due;
        if (thread->exited_at || thread->is_seized)
            continue;
        struct member *member = member_of(escort, thread->tid);
        member->is_spared = thread->is_spared;
        if (!thread->due)
            continue;
        member->is_addressed = thread->due == DUE_WITH_ESCORT;
        member->weight = thread->owed_ns;
        stopped_prepare(member->sample = allocate(sizeof *member->sample), thread);
        thread->owed_ns = 0;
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
    DIR *list = procfs_list(escort->pid);
    for (pid_t tid; (tid = procfs_next(list));)
        if (tid != escort->pid && procfs_stat(escort->pid, tid, &stat) && stat.state == 'Z')
            waitpid(tid, NULL, WNOHANG | __WALL);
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
        if (is_thread_of(escort->pid, tid))
            return true;
    return false;
}
