#include "reaping.h"

#include <linux/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/deep.h"
#include "elf/object.h"
#include "image/channel.h"
#include "image/image.h"

static NOINLINE bool read_account(unsigned long *account) {
    enum { MINOR_FAULTS = 8, MAJOR_FAULTS, SWITCHES = 16, WORDS = 18 }; /* the kernel's rusage */
    unsigned long usage[WORDS];
    if (SYS(getrusage, RUSAGE_CHILDREN, usage) < 0)
        return false;
    *account = usage[MINOR_FAULTS] + usage[MAJOR_FAULTS] + usage[SWITCHES];
    return true;
}

/* Of all who see one rise, it returns true to one. A vfork child has an account of its own. */
static bool claim_rise(unsigned long account) {
    for (unsigned long before; (long)(account - (before = LOAD(image->children_account))) > 0;) {
        if (image->pid && image->pid != SYS(getpid))
            break;
        if (SWAP_IF(image->children_account, before, account))
            return true;
    }
    return false;
}

void reaping_begin(void) {
    read_account(&image->children_account);
}

static void find_leak_sanitizer(void *found) {
    const char *name = "__lsan_do_leak_check";
    *(bool *)found = definition_before_agent(name).object || definition_after_agent(name).object;
}

/* True also if a filter forbids the question. */
static bool may_adopt(void) {
    int is_subreaper = 1;
    SYS(prctl, PR_GET_CHILD_SUBREAPER, &is_subreaper);
    return is_subreaper || SYS(getpid) <= 1;
}

/* Returns false if a pause has put it off. */
static bool tell_of_rise(unsigned long account) {
    /* After the reading: a pause or a wordexp that is over by now has claimed its own child. */
    if (LOAD(image->reaping_pauses))
        return false;
    int what = CHILDREN_REAPED | (LOAD(image->wordexp_calls) ? CHILDREN_IN_WORDEXP : 0);
    if (!claim_rise(account))
        return true;
    bool has_own_helper; /* which it starts and reaps without libc */
    deep_call(find_leak_sanitizer, &has_own_helper);
    if (!has_own_helper)
        image_post(NOTICE_CHILDREN, what | may_adopt() * CHILDREN_MAY_BE_ORPHAN, NULL, NULL);
    return true;
}

/* Returns the account, or 0 if it was not read. */
static unsigned long check_account(void) {
    unsigned long account = 0;
    if (image_is_followed() && read_account(&account))
        tell_of_rise(account);
    return account;
}

void reaping_check(void) {
    check_account();
}

void reaping_before_wordexp(void) {
    reaping_check();
    FETCH_ADD(image->wordexp_calls, 1);
}

/* If the rise is put off, the call counts for good, so that its shells can still explain it. */
void reaping_after_wordexp(void) {
    unsigned long account;
    bool is_put_off = image_is_followed() && read_account(&account) && !tell_of_rise(account);
    if (!is_put_off && LOAD(image->wordexp_calls))
        FETCH_ADD(image->wordexp_calls, -1);
}

void reaping_before_vfork(void) {
    FETCH_ADD(image->mute_vforks, 1);
}

/* A vfork child pauses at each exec and at its exit, just after it has told of itself. */
static void note_vfork_childs_word(void) {
    uint32_t count = LOAD(image->mute_vforks);
    int pid = count ? SYS(getpid) : 0;
    if (pid <= 0 || pid == image->pid || pid == LOAD(image->last_vfork_child))
        return;
    STORE(image->last_vfork_child, pid);
    while (count && !SWAP_IF(image->mute_vforks, count, count - 1))
        count = LOAD(image->mute_vforks);
}

void reaping_pause(void) {
    note_vfork_childs_word();
    reaping_check();
    FETCH_ADD(image->reaping_pauses, 1);
}

void reaping_resume(bool may_have_reaped) {
    unsigned long account;
    if (may_have_reaped && image_is_followed() && read_account(&account))
        claim_rise(account);
    if (LOAD(image->reaping_pauses)) /* else an attach or a detach came between */
        FETCH_ADD(image->reaping_pauses, -1);
}

void reaping_note_failed_spawn(bool is_paused) {
    unsigned long account;
    if (!image_is_followed())
        return;
    bool is_shared = !is_paused && read_account(&account) && !claim_rise(account);
    image_post(NOTICE_CHILDREN, CHILDREN_FAILED | is_shared * CHILDREN_SHARED, NULL, NULL);
}

bool reaping_tell_of_orphans(void) {
    siginfo_t unused;
    bool has_children =
        image_is_followed() && !SYS(waitid, P_ALL, 0, &unused, WEXITED | WNOHANG | WNOWAIT);
    if (has_children)
        image_post(NOTICE_CHILDREN, CHILDREN_LEFT, NULL, NULL);
    return has_children;
}

/* A look that leaves the child there raises no account, nor does a tracer's wait for a thread. */
static void post_status(pid_t child, int status, int options, unsigned long before) {
    if (child <= 0 || !(WIFEXITED(status) || WIFSIGNALED(status)) || !image_can_tell())
        return;
    unsigned long account;
    int marks = options & WNOWAIT ? 0 : REAPED_IS_COUNTED;
    if (marks && read_account(&account)) {
        if (account == before)
            marks = 0;
        else if (!claim_rise(account))
            marks |= REAPED_IS_SHARED;
    }
    if (WIFSIGNALED(status) && LOAD(image->mute_vforks))
        marks |= REAPED_MAY_BE_VFORKED;
    channel_post(NOTICE_REAPED, child, status | (child == image->copy ? 0 : marks), 0, NULL, NULL);
}

static void post_info(const siginfo_t *info, int options, unsigned long before) {
    if (info->si_code == CLD_EXITED)
        post_status(info->si_pid, (info->si_status & 0xff) << 8, options, before);
    else if (info->si_code == CLD_KILLED || info->si_code == CLD_DUMPED)
        post_status(info->si_pid, info->si_status, options, before);
}

typedef pid_t waiter(pid_t pid, int *status, int options, void *usage);

static pid_t wait_with(waiter *real, pid_t pid, int *status, int options, void *usage) {
    int own = 0, *place = status ? status : &own;
    unsigned long before = check_account();
    pid_t child = real(pid, place, options, usage);
    if (child > 0)
        post_status(child, *place, options, before);
    return child;
}

/* By their symbols: a header may make either name stand for the other width of time. */
#define WAIT_HOOKS(kind, four, three)                                                \
    EXPORT waiter kind##_wait4 __asm__(four);                                        \
    pid_t kind##_wait4(pid_t pid, int *status, int options, void *usage) {           \
        static void *real;                                                           \
        return wait_with(next_function(&real, four), pid, status, options, usage);   \
    }                                                                                \
    EXPORT pid_t kind##_wait3(int *status, int options, void *usage) __asm__(three); \
    pid_t kind##_wait3(int *status, int options, void *usage) {                      \
        return kind##_wait4(-1, status, options, usage);                             \
    }

WAIT_HOOKS(plain, "wait4", "wait3")
#if ARCH_HAS_TIME64_NAMES
WAIT_HOOKS(wide, "__wait4_time64", "__wait3_time64")
#endif

/* Not through wait4, which is no cancellation point in musl, nor in glibc before 2.31. */
EXPORT pid_t waitpid(pid_t pid, int *status, int options) {
    return wait_with((void *)NEXT(waitpid), pid, status, options, NULL);
}

EXPORT pid_t wait(int *status) {
    return waitpid(-1, status, 0);
}

EXPORT int waitid(idtype_t type, id_t id, siginfo_t *info, int options) {
    siginfo_t own, *place = info ? info : &own;
    unsigned long before = check_account();
    int result = NEXT(waitid)(type, id, place, options);
    if (result == 0)
        post_info(place, options, before);
    return result;
}

static pid_t raw_wait4(pid_t pid, int *status, int options, void *usage) {
    return NEXT(syscall)(__NR_wait4, (long)pid, status, (long)options, usage);
}

long reaping_by_syscall(long number, ...) {
    SYSCALL_ARGUMENTS(number, a, b, c, d, e);
    if (number == __NR_wait4)
        return wait_with(raw_wait4, a, (int *)b, c, (void *)d);
    siginfo_t own, *place = c ? (siginfo_t *)c : &own;
    unsigned long before = check_account();
    long result = NEXT(syscall)(number, a, b, place, d, e);
    if (result == 0)
        post_info(place, d, before);
    return result;
}
