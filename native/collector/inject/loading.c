#include "loading.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent_file.h"
#include "base/procfs.h"
#include "base/register_sets.h"
#include "loader_locks.h"
#include "loan.h"
#include "safe_point.h"

#define LOOK_NS MILLISECOND_NS
#define LOCK_PATIENCE_NS (30 * MILLISECOND_NS)
#define WAITERS_PATIENCE_NS (100 * MILLISECOND_NS)
#define CALL_PATIENCE_NS (2 * SECOND_NS)
#define SEARCH_NS (10 * MILLISECOND_NS)
#define MOST_UNLOCKS 8
#define NOW 2 /* RTLD_NOW */

/* It lies on the thread's stack, above the frame. */
struct desk {
    struct mailbox mailbox;
    uint64_t spare;
    char text[512];
};

struct session {
    struct hold *hold;
    const struct landmarks *landmarks;
    struct loan loan;
    uint64_t address;
    struct desk desk;
    enum cause cause;
};

static bool has_lock_of_loader(const struct session *session) {
    return loader_lock_of(session->landmarks, session->hold, session->loan.tid);
}

/* A dlopen that is still waiting for its first lock has changed nothing, and can be taken back. */
static bool take_back(struct session *session) {
    const struct landmarks *landmarks = session->landmarks;
    struct user_regs_struct registers;
    char text[256];
    long call = -1;
    uint64_t lock = 0, sp = 0;
    read_proc(session->loan.tid, "syscall", text, sizeof text);
    sscanf(text, "%ld %" SCNx64 " %*x %*x %*x %*x %*x %" SCNx64, &call, &lock, &sp);
    if (call != SYS_futex || lock - landmarks->loader_data >= landmarks->loader_data_size ||
        has_lock_of_loader(session) || !loan_interrupt(&session->loan))
        return false;
    registers_get(session->loan.tid, NT_PRSTATUS, &registers, sizeof registers);
    /* If it has been woken already, the next in line would never be. */
    if (calling_sp(&registers) == sp && !has_lock_of_loader(session) &&
        calling_stopped_in(session->loan.tid, &registers).was_waiting)
        return true;
    loan_continue(&session->loan);
    return false;
}

/* The other threads stand still, so that none forks or opens a file in the middle. If one of them
 * has a lock that is needed, they are let go. */
static bool await_call(struct session *session) {
    struct loan *loan = &session->loan;
    struct hold *hold = session->hold;
    enum loan_outcome outcome;
    for (uint64_t began = now_ns();
         (outcome = loan_await(loan, session->address + MAILBOX_DONE, LOOK_NS)) == LOAN_WAITING;) {
        struct proc_stat stat;
        uint64_t waited = now_ns() - began;
        if (waited > LOCK_PATIENCE_NS ||
            (procfs_stat(hold->pid, loan->tid, &stat) && stat.state == 'S'))
            hold_release_others(hold, waited > WAITERS_PATIENCE_NS);
        if (waited > LOCK_PATIENCE_NS && take_back(session)) {
            snprintf(hold->detail, sizeof hold->detail, "waiting for the loader's lock");
            session->cause = TRY_AGAIN;
            return false;
        }
        if (waited > CALL_PATIENCE_NS) {
            loan_interrupt(loan);
            loan_abandon(loan);
            session->cause = CAUSE_UNRESPONSIVE;
            return false;
        }
    }
    session->cause = outcome == LOAN_DONE ? CAUSE_NONE : CAUSE_CANNOT_LOAD;
    return outcome == LOAN_DONE;
}

/* Returns the function's result, unless it sets the session's cause. */
static long call(struct session *session, uint64_t function, uint64_t a, uint64_t b, uint64_t c) {
    struct mailbox *mailbox = &session->desk.mailbox;
    mailbox->function = function;
    mailbox->done = mailbox->result = 0;
    if (session->cause)
        return -1;
    session->cause = CAUSE_CANNOT_LOAD;
    /* A thread that has gone back by itself is using the place of the desk. */
    if (session->loan.state == LOAN_STOPPED &&
        hold_write(session->hold, session->address, &session->desk, sizeof session->desk) &&
        loan_start(&session->loan, session->landmarks->cave, session->address,
                   (uint64_t[]){a, b, c}) &&
        await_call(session))
        hold_read(session->hold, session->address, mailbox, sizeof *mailbox);
    return session->cause ? -1 : (long)mailbox->result;
}

static uint64_t text_address(struct session *session, const char *text) {
    snprintf(session->desk.text, sizeof session->desk.text, "%s", text);
    return session->address + offsetof(struct desk, text);
}

/* dlopen would free the text of the thread's last dlerror, which it may be about to print. */
static void save_thread_state(struct session *session) {
    struct mailbox *mailbox = &session->desk.mailbox;
    uint64_t address = call(session, session->landmarks->errno_location, 0, 0, 0);
    if (session->cause || !hold_read(session->hold, address, &mailbox->error_number.value, 4))
        return;
    mailbox->error_number.address = address;
    if (!session->landmarks->dlerror_from_errno)
        return;
    struct saved_word *saved = &mailbox->loader_error;
    saved->address = address + session->landmarks->dlerror_from_errno;
    hold_read(session->hold, saved->address, &saved->value, 8);
    hold_write(session->hold, session->address, mailbox,
               offsetof(struct mailbox, loader_error) + sizeof *saved);
    hold_write(session->hold, saved->address, &(uint64_t){0}, 8);
}

static void restore_thread_state(const struct session *session) {
    const struct mailbox *mailbox = &session->desk.mailbox;
    hold_write(session->hold, mailbox->error_number.address, &mailbox->error_number.value, 4);
    hold_write(session->hold, mailbox->loader_error.address, &mailbox->loader_error.value, 8);
}

/* A dlopen that has faulted leaves its locks with the thread, and no other could start a thread. */
static void unlock_loader(struct session *session) {
    struct hold *hold = session->hold;
    const struct landmarks *landmarks = session->landmarks;
    session->cause = CAUSE_NONE;
    for (int i = 0; i < MOST_UNLOCKS && landmarks->mutex_unlock; i++) {
        uint64_t lock = loader_lock_of(landmarks, hold, session->loan.tid);
        if (!lock || lock == LOADER_UNREADABLE ||
            call(session, landmarks->mutex_unlock, lock, 0, 0))
            break;
    }
    bool is_sound = !has_lock_of_loader(session) && loader_is_consistent(landmarks, hold);
    snprintf(hold->detail, sizeof hold->detail, "dlopen crashed%s",
             is_sound ? "" : " half way, so restart the process");
    session->cause = CAUSE_CANNOT_LOAD;
}

static bool load(struct session *session, const char *path) {
    struct hold *hold = session->hold;
    const struct landmarks *landmarks = session->landmarks;
    if (session->cause)
        return false;
    long handle = call(session, landmarks->dlopen, text_address(session, path), NOW, 0);
    if (session->loan.has_faulted)
        unlock_loader(session);
    if (handle || session->cause)
        return !session->cause;
    long text = landmarks->dlerror ? call(session, landmarks->dlerror, 0, 0, 0) : 0;
    memset(hold->detail, 0, sizeof hold->detail);
    read_memory(hold->live, text, hold->detail, sizeof hold->detail - 1);
    if (landmarks->dlerror) /* which frees the text */
        call(session, landmarks->dlerror, 0, 0, 0);
    return false;
}

/* The number is the process's word, and we may be allowed to write where it is not. */
static int open_empty_memfd(pid_t tid, long fd) {
    char path[48];
    struct stat ours, theirs;
    snprintf(path, sizeof path, "/proc/%d/fd/%ld", tid, fd);
    int place = open(path, O_PATH | O_CLOEXEC), sample = syscall(SYS_memfd_create, "", MFD_CLOEXEC);
    bool is_one = !fstat(place, &theirs) && !fstat(sample, &ours) && theirs.st_dev == ours.st_dev &&
                  S_ISREG(theirs.st_mode) && !theirs.st_nlink && !theirs.st_size;
    snprintf(path, sizeof path, "/proc/self/fd/%d", place);
    int file = is_one ? open(path, O_WRONLY | O_CLOEXEC) : -1;
    close(place);
    close(sample);
    return file;
}

static bool fill(pid_t tid, long fd) {
    int file = open_empty_memfd(tid, fd);
    ssize_t step = -1;
    for (off_t done = 0;
         file >= 0 && (step = sendfile(file, agent_file_descriptor(), &done, INT_MAX)) > 0;)
        ;
    if (file >= 0)
        close(file);
    return !step;
}

/* This needs no place in the process's own file system. The loader goes by names, so the path is
 * spelled as no program would spell its own. */
static bool load_from_memory(struct session *session) {
    uint64_t syscall = session->landmarks->syscall, name = text_address(session, "/" AGENT_FILE);
    long fd = call(session, syscall, SYS_memfd_create, name, MFD_CLOEXEC);
    if (fd < 0)
        return false;
    char path[64];
    snprintf(path, sizeof path, "/proc/thread-self/fd/.//./%ld", fd);
    bool loaded = fill(session->loan.tid, fd) && load(session, path);
    enum cause cause = session->cause;
    session->cause = CAUSE_NONE;
    call(session, syscall, SYS_close, fd, 0);
    session->cause = cause ? cause : session->cause;
    return loaded;
}

static bool sees_file(pid_t tid, const char *path) {
    char inside[PATH_MAX + 32];
    struct stat ours, theirs;
    snprintf(inside, sizeof inside, "/proc/%d/root%s", tid, path);
    return !stat(inside, &theirs) && !fstat(agent_file_descriptor(), &ours) &&
           ours.st_ino == theirs.st_ino && ours.st_dev == theirs.st_dev;
}

static bool sees_proc(pid_t tid) {
    char inside[48];
    snprintf(inside, sizeof inside, "/proc/%d/root/proc/thread-self", tid);
    return !lstat(inside, &(struct stat){0});
}

static enum cause borrow_and_load(struct hold *hold, const struct landmarks *landmarks,
                                  bool by_path, bool by_memfd) {
    static struct session session;
    uint64_t sp = calling_sp(&hold->threads->state.registers);
    uint64_t address = ALIGN_DOWN(sp - calling_red_zone - sizeof session.desk, 16);
    uint64_t spare = address + offsetof(struct desk, spare);
    session = (struct session){
        hold, landmarks, .address = address,
        .desk.mailbox = {.patience = {0, DOOR_PATIENCE_NS}, {spare, 0}, {spare, 0}}};
    size_t size = calling_stub_end - calling_stub;
    uint8_t cave[CALLING_LARGEST_STUB];
    if (!hold_read(hold, landmarks->cave, cave, size) ||
        !loan_begin(&session.loan, hold, address) ||
        !hold_write(hold, landmarks->cave, calling_stub, size))
        return TRY_AGAIN;
    save_thread_state(&session);
    bool loaded =
        (by_path && load(&session, agent_file_path())) || (by_memfd && load_from_memory(&session));
    bool is_back = session.loan.state == LOAN_STOPPED;
    if (is_back)
        restore_thread_state(&session);
    loan_end(&session.loan);
    if (is_back)
        hold_write(hold, landmarks->cave, cave, size);
    return session.cause ? session.cause : loaded ? CAUSE_NONE : CAUSE_CANNOT_LOAD;
}

static enum cause load_here(struct hold *hold, struct filters *filters,
                            const struct landmarks *landmarks) {
    if (calling_has_shadow_stack(hold->threads->state.tid))
        return CAUSE_SHADOW_STACK;
    bool by_path = sees_file(hold->live, agent_file_path());
    if (!by_path && !sees_proc(hold->live))
        return CAUSE_NO_PROC;
    if (loader_is_abandoned(landmarks, hold)) {
        snprintf(hold->detail, sizeof hold->detail, "its loader is busy, or was at its fork");
        return TRY_AGAIN;
    }
    bool by_memfd = !filters_judge_loading(filters, hold, true);
    *hold->detail = 0;
    enum cause cause = filters_judge_loading(filters, hold, !by_path);
    return cause ? cause : borrow_and_load(hold, landmarks, by_path, by_memfd);
}

/* All threads wait meanwhile, so a long search is broken off, and the next goes on from there. */
static struct held *find_safe_thread(struct hold *hold, const struct landmarks *landmarks) {
    static size_t passed;
    uint64_t deadline = now_ns() + SEARCH_NS;
    for (size_t i = 0; i < hold->count && (!i || now_ns() < deadline); i++) {
        struct held *thread = &hold->threads[passed++ % hold->count];
        if (thread->is_gone)
            continue;
        const char *objection = safe_point_objection(landmarks, thread);
        snprintf(hold->detail, sizeof hold->detail, "%s", objection ? objection : "");
        if (!objection) {
            passed = 0;
            return thread;
        }
    }
    return NULL;
}

enum cause loading_try(struct hold *hold, struct filters *filters,
                       const struct landmarks *landmarks) {
    filters_read(filters, hold);
    if (!filters->are_known)
        return filters_judge_loading(filters, hold, false);
    struct held *thread = find_safe_thread(hold, landmarks);
    if (!thread)
        return TRY_AGAIN;
    hold_put_first(hold, thread);
    return load_here(hold, filters, landmarks);
}
