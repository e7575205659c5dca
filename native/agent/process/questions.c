#include "questions.h"

#include <signal.h>
#include <sys/wait.h>

#include "base/proc.h"
#include "base/sandbox.h"
#include "image/channel.h"
#include "image/config.h"
#include "image/image.h"

/* No clock can be read without the risk of a system call. This is some tenths of a second. */
#define FILTER_PATIENCE_SPINS (sizeof(long) == 8 ? 1u << 30 : 1u << 27)
#define EXEC_PATIENCE_MS 2000
#define END_PATIENCE_MS 30000
/* glibc and musl keep it for themselves, and let no program block it. */
#define PARKING_SIGNAL 33

/* An unanswered question counts as a filter, which costs the recording but never the program. */
static void ask_for_filters(void) {
    if (!image->connected) /* a child, forked before the question was put */
        return;
    uint32_t word = QUESTION_FILTERS;
    STORE(segment->question, word);
    for (uint32_t spins = FILTER_PATIENCE_SPINS; spins && !(word & ANSWERED); spins--)
        if (word = LOAD(segment->question), LOAD(segment->closed))
            break;
    if (image_knows_its_filters(word & ANSWERED ? word & ~ANSWERED : INT32_MAX))
        return;
    if (!PEEK(segment->heap_cause)) /* its tables could not grow */
        POKE(segment->heap_cause, CAUSE_SECCOMP);
    image_stop_recording();
}

void questions_expect_filter(void) {
    if (image_begin() && image_is_mine() && !LOAD(segment->closed))
        sandbox_set_doubt(ask_for_filters);
}

bool questions_is_init(void) {
    return config.flags & CONFIG_IS_INIT && image->pid == 1 && !channel_pids_differ &&
           image_is_mine();
}

/* The collector and its front are children that send no signal, which the program's own waits pass
 * over. Before Linux 4.7 there is no way to look without reaping. */
static bool collector_may_answer(void) {
    siginfo_t news = {0};
    long result = SYS(waitid, P_ALL, 0, &news, __WCLONE | WEXITED | WSTOPPED | WNOHANG | WNOWAIT);
    return result == -EINVAL || (!result && !news.si_pid);
}

void questions_before_exec(void) {
    if (!questions_is_init())
        return;
    STORE(segment->question, QUESTION_EXEC);
    for (int waited = 0; waited < EXEC_PATIENCE_MS && !(LOAD(segment->question) & ANSWERED) &&
                         !LOAD(segment->closed) && collector_may_answer();
         waited++)
        sys_sleep_us(1000);
}

static void park(int signal, siginfo_t *info, void *context) {
    (void)signal, (void)info, (void)context;
    for (;;)
        sys_sleep_us(999999);
}

static void send_to_park(int tid) {
    SYS(tgkill, 1, tid, PARKING_SIGNAL);
}

/* The program may have such children too. The answer is the collector's pid, and its front was
 * started just before it. */
static bool is_forktail_at_work(void) {
    enum { PIDS_BETWEEN = 64 };
    uint32_t word = LOAD(segment->question);
    int last = word & ANSWERED ? (int)(word & ~ANSWERED) : -1, status = 0;
    bool is_running = false;
    for (int pid = last < 0 ? last : MAX(last - PIDS_BETWEEN, 2); pid <= last; pid++) {
        long result = SYS(wait4, pid, &status, __WCLONE | WUNTRACED | WNOHANG);
        if (result > 0 && WIFSTOPPED(status))
            return false;
        is_running |= result >= 0;
    }
    return is_running;
}

void questions_before_end(bool parks_threads) {
    if (!questions_is_init())
        return;
    sys_block_signals();
    /* The exit would have ended them by now, and what they use may have been destroyed. */
    if (parks_threads && !sys_handle_signal(PARKING_SIGNAL, park, NULL))
        proc_each_thread(send_to_park);
    STORE(segment->question, QUESTION_END);
    for (int waited = 0; waited < END_PATIENCE_MS && is_forktail_at_work(); waited++) {
        sys_sleep_us(1000);
    }
}
