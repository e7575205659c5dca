#include "readers.h"

#include <pthread.h>

#include "base/sys.h"
#include "elf/rebind.h"

typedef void action(void);

static const struct link_map *common;
static bool has_ours, has_lttngs;
static pthread_mutex_t *start_mutex;
static void *real_mutex_lock, *real_mremap;

static struct {
    action *enter, *leave, *enrol, *synchronize, *prune, *keep_call_sites;
    action *before_fork, *in_parent, *in_child;
    int (*is_reading)(void);
} rcu;

/* LTTng's helper for forks may have taken its locks already. */
static __thread uint8_t fork_depth __attribute__((tls_model("initial-exec")));
static __thread bool has_prepared __attribute__((tls_model("initial-exec")));
static __thread bool is_enrolling __attribute__((tls_model("initial-exec")));

static void before_fork(void) {
    if (!fork_depth++)
        rcu.before_fork();
}

static void in_parent(void) {
    if (!--fork_depth)
        rcu.in_parent();
}

static void in_child(void) {
    if (!--fork_depth)
        rcu.in_child();
}

void readers_before_fork(void) {
    if ((has_prepared = LOAD(has_ours)))
        before_fork();
}

void readers_after_fork(bool is_child) {
    if (!has_prepared)
        return;
    has_prepared = false;
    if (is_child && start_mutex)
        *start_mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    (is_child ? in_child : in_parent)();
}

static void outside_own_reading(action *wait) {
    unsigned depth = 0;
    for (; LOAD(has_ours) && rcu.is_reading(); depth++)
        rcu.leave();
    wait();
    while (depth--)
        rcu.enter();
}

void readers_wait(void) {
    outside_own_reading(rcu.prune);
}

/* If every reader is in a probe of ours, LTTng has nothing to wait for. */
static void wait_for_lttng(action *wait) {
    if (!LOAD(has_ours) || LOAD(has_lttngs))
        outside_own_reading(wait);
}

static void synchronize(void) {
    wait_for_lttng(rcu.synchronize);
}

static void prune(void) {
    wait_for_lttng(rcu.prune);
}

bool readers_are_ours(void) {
    return LOAD(has_ours);
}

void readers_expect_lttngs(void) {
    STORE(has_lttngs, true);
}

static int note_mutex(pthread_mutex_t *mutex) {
    if (is_enrolling && !start_mutex)
        start_mutex = mutex;
    return ((__typeof__(&note_mutex))real_mutex_lock)(mutex);
}

/* A thread's first tracepoint may try to grow LTTng's table of threads in place, and fail. */
static void *remap_keeping_errno(void *address, size_t old_size, size_t size, int flags) {
    int saved = errno;
    void *place =
        ((void *(*)(void *, size_t, size_t, int, ...))real_mremap)(address, old_size, size, flags);
    errno = saved;
    return place;
}

/* A thread's first tracepoint and its end take one more mutex, which LTTng's own fork handlers
 * forget. It has no symbol, but is the first that enrolling takes. */
void readers_expect_ours(void) {
    if (LOAD(has_ours))
        return;
    rcu.keep_call_sites(); /* or an exit clears a pointer that they call on their way out */
    rebind_import(common, "mremap", remap_keeping_errno, &real_mremap);
    if (rebind_import(common, "pthread_mutex_lock", note_mutex, &real_mutex_lock)) {
        is_enrolling = true;
        rcu.enrol();
        is_enrolling = false;
    }
    STORE(has_ours, true);
}

bool readers_hook(const struct libraries *libraries) {
    common = libraries->common;
    const struct {
        const char *name;
        void *real, *hook;
    } needs[] = {
        {"lttng_ust_urcu_read_lock", &rcu.enter, NULL},
        {"lttng_ust_urcu_read_unlock", &rcu.leave, NULL},
        {"lttng_ust_urcu_read_ongoing", &rcu.is_reading, NULL},
        {"lttng_ust_urcu_register_thread", &rcu.enrol, NULL},
        {"lttng_ust_tp_disable_destructors", &rcu.keep_call_sites, NULL},
        {"lttng_ust_urcu_synchronize_rcu", &rcu.synchronize, synchronize},
        {"lttng_ust_tp_probe_prune_release_queue", &rcu.prune, prune},
        {"lttng_ust_urcu_after_fork_parent", &rcu.in_parent, in_parent},
        {"lttng_ust_urcu_after_fork_child", &rcu.in_child, in_child},
        {"lttng_ust_urcu_before_fork", &rcu.before_fork, before_fork},
    };
    for (size_t i = 0; i < COUNT_OF(needs); i++) {
        void **real = needs[i].real;
        *real = function_of(common, needs[i].name);
        if (!*real && !(*real = function_of(libraries->tracepoints, needs[i].name)))
            return false;
    }
    size_t hooked = 0;
    for (; hooked < COUNT_OF(needs); hooked++)
        if (needs[hooked].hook &&
            !rebind_import(libraries->main, needs[hooked].name, needs[hooked].hook, NULL))
            break;
    if (hooked == COUNT_OF(needs))
        return true;
    while (hooked--) /* the fork hooks only work together */
        if (needs[hooked].hook)
            rebind_import(libraries->main, needs[hooked].name, *(void **)needs[hooked].real, NULL);
    return false;
}
