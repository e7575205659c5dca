#include "world.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <linux/prctl.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "base/arena.h"
#include "base/proc.h"
#include "base/sandbox.h"
#include "base/text.h"
#include "image/image.h"
#include "memory.h"
#include "resume.h"
#include "tracee.h"

#define HELPER_STACK (32u << 10)
#define WIDE_BYTES 2688 /* of one thread, up to the last of AVX-512's registers */
#define ALL_WIDE_BYTES (64 * WIDE_BYTES)
#define TIME_LIMIT_NS (2 * SECOND_NS)
#define LOOKS_IN_TIME_LIMIT 20
#define MOST_LISTINGS 4

#ifndef arch_wide_register_set
#define arch_wide_register_set(registers) 0
#endif

enum { PHASE_STARTING, PHASE_STOPPING, PHASE_STOPPED, PHASE_RELEASED };

static void enter_phase(struct world *world, uint32_t phase) {
    STORE(world->phase, phase);
    SYS(futex, &world->phase, FUTEX_WAKE_PRIVATE, 1);
}

static bool await_phase(struct world *world, uint32_t wanted, uint64_t deadline) {
    uint32_t phase;
    while ((phase = LOAD(world->phase)) < wanted && sys_now_ns() < deadline) {
        long result = SYS(futex, &world->phase, FUTEX_WAIT_PRIVATE, phase,
                          &(struct sys_time){.nanoseconds = SECOND_NS / 10});
        if (result == -EPERM)
            break;
        if (result == -ENOSYS) /* a 32-bit kernel that has only 64-bit time */
            sys_sleep_us(200);
    }
    return phase >= wanted;
}

const char *world_task_file(char path[TASK_PATH_BYTES], int tid, const char *name) {
    struct text text = {path, TASK_PATH_BYTES, 0};
    text_add(&text, "/proc/");
    text_add_number(&text, image->pid);
    text_add(&text, "/task/");
    text_add_number(&text, tid);
    text_add(&text, "/");
    text_add(&text, name);
    return path;
}

static int read_status(int tid, struct proc_status *status) {
    char path[TASK_PATH_BYTES];
    return proc_read_status(world_task_file(path, tid, "status"), status);
}

/* The ptrace sampler has a thread for a moment, which on a busy machine may be long. One more try
 * after it has let go settles whether that was the cause. */
static long seize(int tid) {
    struct proc_status status = {.traced = true};
    long result = SYS(ptrace, PTRACE_SEIZE, tid);
    for (int waited_ms = 0; result == -EPERM && status.traced && waited_ms < 500; waited_ms++) {
        if (read_status(tid, &status) == 0 && status.traced)
            sys_sleep_us(1000);
        result = SYS(ptrace, PTRACE_SEIZE, tid);
    }
    return result;
}

static bool runs_no_code(int tid) {
    struct proc_status status;
    int error = read_status(tid, &status);
    return error == -ENOENT || error == -ESRCH || (!error && (status.dead || status.kernel_worker));
}

static long register_set(int request, int tid, int set, void *bytes, size_t size) {
    struct iovec buffer = {bytes, size};
    return SYS(ptrace, request, tid, set, &buffer);
}

/* Job control, and a signal with a handler, would have broken its call off anyway. */
static bool is_our_doing(int tid, int wait_status) {
    struct proc_status status;
    int signal = WSTOPSIG(wait_status);
    return wait_status >> 16 ? signal == SIGTRAP
                             : !read_status(tid, &status) && !(status.caught & SIGNAL_BIT(signal));
}

/* Returns -EAGAIN if it has yet to stop. A main thread that exits now is reported only once all the
 * others have, so a slow one is looked at. */
static long take_stop(struct world *world, struct stopped_thread *thread, bool is_slow) {
    int tid = thread->tid, status = 0;
    long result = SYS(wait4, tid, &status, __WALL | WNOHANG);
    if (!result)
        return is_slow && runs_no_code(tid) ? 0 : -EAGAIN;
    if (result < 0 || !WIFSTOPPED(status))
        return MIN(result, 0);
    thread->stopped = true;
    thread->signal = status >> 16 ? 0 : WSTOPSIG(status);
    world->cut_calls +=
        is_our_doing(tid, status) && resume_call(tid, 0, &(struct call){0}) == RESUMED_CUT;

    struct user_regs_struct *registers = &thread->registers;
    result = register_set(PTRACE_GETREGSET, tid, NT_PRSTATUS, registers, sizeof *registers);
    register_set(PTRACE_GETREGSET, tid, NT_PRFPREG, thread->vectors, sizeof thread->vectors);
    thread->thread_pointer = arch_stopped_thread_pointer(tid, registers);
    if (ARCH_THREAD_POINTER_SET)
        register_set(PTRACE_GETREGSET, tid, ARCH_THREAD_POINTER_SET, &thread->thread_pointer,
                     sizeof thread->thread_pointer);
    return result;
}

/* A copy loop may hold the only pointer in the upper part of a vector register. */
static void read_wide_registers(struct world *world, const struct stopped_thread *thread) {
    int set = arch_wide_register_set(&thread->registers);
    char *place = (char *)(world->words + world->word_count);
    if (thread->stopped && set && world->word_count * sizeof *world->words < ALL_WIDE_BYTES &&
        !register_set(PTRACE_GETREGSET, thread->tid, set, place, WIDE_BYTES))
        world->word_count += WIDE_BYTES / sizeof *world->words;
}

static void note_progress(struct world *world) {
    STORE(world->progress, world->progress + 1);
}

static long add_if_new(struct world *world, int tid) {
    /* They are listed in the same order each time, and mostly by rising number. */
    for (size_t i = 0; tid <= world->highest_tid && i < world->count; i++)
        if (world->threads[world->next_listed++ % world->count].tid == tid)
            return 0;
    world->highest_tid = MAX(world->highest_tid, tid);
    /* /proc may be another pid namespace's, and the number somebody else's. */
    if (SYS(tgkill, image->pid, tid, 0) == -ESRCH)
        return 0;
    if (world->count == world->capacity)
        return -ENOMEM;
    char child[2];
    tracee_read_proc(tid, "children", child, sizeof child);
    world->threads[world->count++] =
        (struct stopped_thread){.tid = tid, .is_addressed = tid == image->pid || *child};
    note_progress(world);
    return 0;
}

static long add_listed(struct world *world) {
    struct entry {
        uint64_t inode, offset;
        uint16_t size;
        uint8_t type;
        char name[];
    };
    _Alignas(8) char buffer[4096];
    bool found_caller = false;
    long size = SYS(lseek, world->tasks, 0, SEEK_SET);
    while (size >= 0 && (size = SYS(getdents64, world->tasks, buffer, sizeof buffer)) > 0) {
        for (char *at = buffer; at < buffer + size; at += ((struct entry *)at)->size) {
            const char *name = ((struct entry *)at)->name;
            int tid = text_number(&name, 10);
            found_caller |= tid == world->caller;
            long result = tid && tid != world->caller ? add_if_new(world, tid) : 0;
            if (result < 0)
                return result;
        }
    }
    return size < 0 || found_caller ? size : -ENOENT;
}

/* While a thread is traced, a signal to it that the process ignores is not dropped, and may wake
 * another. So all are traced before any is stopped, and the addressed ones come last. */
static long trace_from(struct world *world, size_t first) {
    struct stopped_thread *begin = world->threads + first, *end = world->threads + world->count;
    long error = 0;
    for (int is_addressed = 0; is_addressed < 2; is_addressed++) {
        for (struct stopped_thread *thread = begin; !error && thread < end; thread++) {
            if (thread->is_addressed != is_addressed)
                continue;
            long result = seize(thread->tid);
            thread->is_traced = !result;
            note_progress(world);
            error = !result || result == -ESRCH || runs_no_code(thread->tid) ? 0 : result;
        }
    }
    return error;
}

/* Returns `error`, or else its own. Each is taken as it stops, so that if one never does, the calls
 * of the others have been mended by the time that the helper is killed. */
static long stop_from(struct world *world, size_t first, bool is_addressed, long error) {
    struct stopped_thread *begin = world->threads + first, *end = world->threads + world->count;
    size_t awaited = 0;
    for (struct stopped_thread *thread = begin; thread < end; thread++)
        if ((thread->is_awaited = thread->is_traced && thread->is_addressed == is_addressed))
            SYS(ptrace, PTRACE_INTERRUPT, thread->tid), awaited++;
    for (long pause = 1; awaited; pause++) {
        for (struct stopped_thread *thread = begin; thread < end; thread++) {
            long result = thread->is_awaited ? take_stop(world, thread, pause % 64 == 0) : -EAGAIN;
            if (result == -EAGAIN)
                continue;
            read_wide_registers(world, thread);
            error = error ? error : result;
            thread->is_awaited = false, awaited--;
            note_progress(world);
        }
        if (awaited)
            sys_sleep_us(MIN(pause, 1000));
    }
    return error;
}

/* A running thread may start another, so go on until a whole pass finds none. Until an addressed
 * one stops, it takes its own signals. So those wait for the new threads, unless these keep coming.
 */
static long stop_all(struct world *world) {
    size_t addressed_from = 0;
    for (int listings = 1;; listings++) {
        size_t before = world->count;
        long error = add_listed(world);
        if (addressed_from == world->count)
            return error;
        error = stop_from(world, before, false, error ? error : trace_from(world, before));
        if (!error && before != world->count && listings < MOST_LISTINGS)
            continue;
        if ((error = stop_from(world, addressed_from, true, error)))
            return error;
        addressed_from = world->count;
    }
}

static void run_helper(void *context) {
    struct world *world = context;
    SYS(prctl, PR_SET_NAME, SCAN_HELPER_NAME);
    if (SYS(prctl, PR_SET_PDEATHSIG, SIGKILL) < 0 || SYS(getppid) != image->pid)
        world->error = -ECHILD;
    await_phase(world, PHASE_STOPPING, sys_now_ns() + TIME_LIMIT_NS);
    if (!world->error)
        world->error = stop_all(world);
    enter_phase(world, PHASE_STOPPED);
    if (!world->error)
        await_phase(world, PHASE_RELEASED, UINT64_MAX);
    for (int is_addressed = 1; is_addressed >= 0; is_addressed--)
        for (size_t i = 0; i < world->count; i++)
            if (world->threads[i].stopped && world->threads[i].is_addressed == is_addressed)
                SYS(ptrace, PTRACE_DETACH, world->threads[i].tid, 0, world->threads[i].signal);
}

static bool sandbox_permits_helper(long flags) {
    static const long calls[] = {__NR_ptrace, __NR_futex, __NR_wait4,         __NR_kill,
                                 __NR_exit,   __NR_prctl, __NR_clock_gettime, __NR_nanosleep};
    bool permitted = sandbox_allows(__NR_clone, (long[6]){flags});
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        permitted &= sandbox_allows(calls[i], (long[6]){0});
    return permitted;
}

/* Some kernels' link leads nowhere until the new namespace has a process. */
bool world_children_go_elsewhere(void) {
    const char *link = PROC_SELF "ns/pid_for_children";
    arch_stat ours, theirs;
    if (sys_stat(link, &theirs, AT_SYMLINK_NOFOLLOW) < 0 ||
        sys_stat(PROC_SELF "ns/pid", &ours, 0) < 0)
        return false;
    return sys_stat(link, &theirs, 0) < 0 || theirs.st_ino != ours.st_ino;
}

/* Gives up only when the helper gets nowhere, since killing it leaves broken the calls that it has
 * not come to. The looks are counted, so that a pause of the whole machine is only one of them. */
static bool await_helper(struct world *world) {
    uint32_t seen = 0;
    for (int in_vain = 0; in_vain < LOOKS_IN_TIME_LIMIT;) {
        if (await_phase(world, PHASE_STOPPED, sys_now_ns() + TIME_LIMIT_NS / LOOKS_IN_TIME_LIMIT))
            return true;
        uint32_t progress = LOAD(world->progress);
        in_vain = progress == seen ? in_vain + 1 : 0;
        seen = progress;
    }
    return false;
}

static long try_to_stop(struct world *world, long thread_count, bool insist) {
    /* No exit signal, so the program's SIGCHLD handler and its waits know nothing of the helper. */
    const long flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_UNTRACED;
    if (!sandbox_permits_helper(flags) || world_children_go_elsewhere())
        return -ENOSYS;
    world->capacity = 4 * thread_count + 1024;
    size_t size = ALIGN_UP(HELPER_STACK + ALL_WIDE_BYTES + world->capacity * sizeof *world->threads,
                           page_size);
    char *memory = arena_map(size);
    if (!memory)
        return -ENOMEM;
    world->memory = (struct range){(uintptr_t)memory, (uintptr_t)memory + size};
    world->words = (uintptr_t *)(memory + HELPER_STACK);
    world->threads = (struct stopped_thread *)(memory + HELPER_STACK + ALL_WIDE_BYTES);
    world->caller = SYS(gettid);
    if ((world->tasks = sys_open("/proc/self/task")) < 0)
        return world->tasks;
    if ((world->helper = arch_clone(flags, memory + HELPER_STACK, run_helper, world)) < 0)
        return world->helper;
    if (insist) { /* for Yama, and for a process that has changed its user */
        world->made_traceable = SYS(prctl, PR_SET_PTRACER, world->helper) == 0;
        world->made_dumpable =
            SYS(prctl, PR_GET_DUMPABLE) != 1 && SYS(prctl, PR_SET_DUMPABLE, 1) == 0;
    }
    enter_phase(world, PHASE_STOPPING);
    if (await_helper(world))
        return world->error;
    SYS(kill, world->helper, SIGKILL); /* which lets go of every thread */
    return -ETIMEDOUT;
}

enum cause world_stop(struct world *world, long thread_count) {
    long result = try_to_stop(world, thread_count, false);
    if (result == -EPERM) {
        world_resume(world);
        result = try_to_stop(world, thread_count, true);
    }
    if (result == -EMFILE || result == -ENOMEM)
        return result == -EMFILE ? CAUSE_DESCRIPTOR_LIMIT : CAUSE_MEMORY_LIMIT;
    if (result == -EIO) /* the answer to PTRACE_SEIZE before Linux 3.4 */
        return CAUSE_OLD_KERNEL;
    return result < 0 ? CAUSE_CANNOT_STOP_THREADS : CAUSE_NONE;
}

void world_resume(struct world *world) {
    if (!world->memory.end)
        return;
    if (world->made_dumpable)
        SYS(prctl, PR_SET_DUMPABLE, 0);
    if (world->helper > 0) {
        enter_phase(world, PHASE_RELEASED);
        while (SYS(wait4, world->helper, NULL, __WALL) == -EINTR)
            ;
    }
    if (world->made_traceable)
        SYS(prctl, PR_SET_PTRACER, 0);
    if (world->cut_calls)
        image_post(NOTICE_CALLS_CUT, world->cut_calls, NULL, NULL);
    if (world->tasks >= 0)
        SYS(close, world->tasks);
    SYS(munmap, world->memory.begin, world->memory.end - world->memory.begin);
    *world = (struct world){0};
}
