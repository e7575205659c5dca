#include "lifecycle.h"

#include <linux/limits.h>
#include <linux/prctl.h>
#include <sys/mman.h>

#include "base/arena.h"
#include "base/deep.h"
#include "base/proc.h"
#include "base/sandbox.h"
#include "base/startup.h"
#include "carried_filters.h"
#include "death.h"
#include "elf/detour.h"
#include "ending.h"
#include "environment.h"
#include "heap/allocator.h"
#include "heap/blocks.h"
#include "heap/heap.h"
#include "heap/mappings.h"
#include "heap/memcheck/begin.h"
#include "heap/pymalloc.h"
#include "heap/sampling.h"
#include "heap/sites.h"
#include "heap/unknown.h"
#include "image/caller.h"
#include "image/channel.h"
#include "image/config.h"
#include "image/doorway.h"
#include "image/image.h"
#include "libc/libc.h"
#include "lttng/readers.h"
#include "reaping.h"
#include "signals/actions.h"
#include "signals/spare_stacks.h"
#include "spawns.h"
#include "tracing/emit.h"
#include "tracing/libc_events.h"
#include "tracing/tracepoints.h"

/* These pass to a fork child. */
static enum cause heap_cause;
static bool awaits_name; /* no --only matches yet, but a new name may */
static uint32_t last_ticket;
static char exe_path[256]; /* if it fits; after chroot, a fork child cannot look it up */

static bool filters_are_known(void) {
    struct proc_status status;
    if (proc_read_status(PROC_SELF "status", &status) < 0)
        return true;
    carried_filters_confirm(status.seccomp_filters);
    return image_knows_its_filters(status.seccomp_filters);
}

static void start_recording(void) {
    POKE(segment->heap_cause, heap_cause);
    POKE(segment->block_zones, heap_cause ? 0 : (uintptr_t)block_zones);
    if (!heap_cause)
        STORE(image->own_sites, ~(first_site - 1));
    if (!heap_cause)
        memcheck_begin();
    STORE(image->ticket, heap_cause ? TICKET_OFF : ++last_ticket);
    unknown_announce_all();
}

struct identity {
    char name[16];
    char exe[PATH_MAX];
};

/* A thread other than the main one may have a name of its own, so that is read from /proc. */
static void identify(struct identity *identity, bool from_any_thread) {
    int fd = from_any_thread ? sys_open("/proc/self/comm") : -1;
    long length = fd < 0 ? 0 : SYS(read, fd, identity->name, sizeof identity->name);
    identity->name[MAX(length - 1, 0)] = 0;
    if (fd >= 0)
        SYS(close, fd);
    else
        SYS(prctl, PR_GET_NAME, identity->name);
    length = SYS(readlinkat, -1, PROC_SELF "exe", identity->exe, sizeof identity->exe - 1);
    if (length == -ENOENT)
        length = SYS(readlinkat, -1, "/proc/self/exe", identity->exe, sizeof identity->exe - 1);
    identity->exe[MAX(length, 0)] = 0;
    if (length > 0 && length < (long)sizeof exe_path)
        memcpy(exe_path, identity->exe, length + 1);
}

/* Its tools take the place of every malloc, ours too, and it dies at the clone that a scan makes.
 */
static bool is_under_valgrind(void) {
    const struct link_map *object = object_first();
    while (object && !text_after(text_basename(object->l_name), "vgpreload_core-"))
        object = object_next(object);
    return object;
}

static void select_by_name(const struct identity *identity) {
    /* The loader, run as a command, leaves the program's name as the first argument. */
    const char *hosted = !startup.loader_base && startup.argv ? *startup.argv : NULL;
    const char *names[] = {identity->name,
                           identity->exe,
                           text_basename(identity->exe),
                           text_basename(startup.exec_path),
                           hosted ? text_basename(hosted) : NULL,
                           NULL};
    bool skipped = !(config.flags & CONFIG_HEAP) || config_selects('-', names);
    awaits_name = !skipped && config_has_selector('+') && !config_selects('+', names);
    heap_cause = skipped ? CAUSE_NONE : is_under_valgrind() ? CAUSE_VALGRIND : allocator_init();
    awaits_name &= !heap_cause;
    if (skipped || awaits_name)
        heap_cause = CAUSE_SKIPPED;
}

/* For kernels before 4.14, which cannot wipe the page. A signal handler may have run first, and
 * begun the child's image. */
void lifecycle_after_fork(void) {
    if (image == &idle_image)
        return;
    if (image->ticket && image->pid != SYS(getpid))
        *image = (struct image){0};
    sampling_state = 0; /* or each child would draw the same blocks */
    tracepoints_after_fork();
    actions_review();
}

static void note_fork(void) {
    image_begin();
    image->has_forked = true;
    readers_before_fork();
}

static void resume_parent(void) {
    readers_after_fork(false);
}

static void resume_child(void) {
    lifecycle_after_fork();
    readers_after_fork(true);
}

static bool take_page(bool by_attach) {
    if (!forktail_door.wiped_page) {
        if (!(forktail_door.wiped_page = (uintptr_t)arena_map(page_size)))
            return false;
        image_is_wiped_by_kernel =
            !SYS(madvise, forktail_door.wiped_page, page_size, MADV_WIPEONFORK);
    }
    struct image *page = (struct image *)forktail_door.wiped_page;
    *page = (struct image){.ticket = TICKET_OFF, .pid = SYS(getpid), .by_attach = by_attach};
    image = page;
    lineage.is_followed = true;
    lineage.ancestor_pid = image->pid;
    reaping_begin();
    heap_begin(config.sample_bytes);
    return true;
}

/* valgrind and the sanitizers have their own handlers and reports, and their own ideas of threads.
 */
static void watch_signals(void) {
    const char *sanitizer = "__sanitizer_set_report_path";
    bool is_unchecked = heap_cause == CAUSE_SKIPPED;
    if (heap_cause == CAUSE_SANITIZER || heap_cause == CAUSE_VALGRIND ||
        (is_unchecked && (is_under_valgrind() || definition_before_agent(sanitizer).object ||
                          definition_after_agent(sanitizer).object)))
        return;
    /* There Go reads the actions by system calls of its own, and would pass its faults to ours. */
    const struct module *program = sizeof(long) == 4 ? module_at((uintptr_t)startup.headers) : NULL;
    if (program && program->go.begin)
        return;
    death_begin((!heap_cause || awaits_name) && !config.sample_bytes);
    if (!image->by_attach) /* a detach could not take them away again */
        spare_stacks_begin();
}

static enum cause connect_and_start(const struct identity *identity) {
    int parent_pid = SYS(getppid);
    enum cause cause = channel_connect(identity->name, identity->exe, parent_pid);
    lineage.is_named = image->by_attach || caller_is_collector(parent_pid);
    if ((image->connected = !cause)) {
        forktail_door.token = config.token;
        modules_announce_all();
        tracepoints_begin_image();
        start_recording();
        watch_signals();
    } else if (!heap_cause) {
        heap_cause = CAUSE_NO_COLLECTOR; /* a fork child could not account for what it inherits */
    }
    return cause;
}

static void begin_from_environment(void) {
    if (!filters_are_known() || !take_page(false))
        return;
    struct identity identity;
    identify(&identity, false);
    select_by_name(&identity);
    bool traces_allocator = libc_events_are_named() && !allocator_init();
    if ((!heap_cause || awaits_name || traces_allocator) && !detours_install()) {
        heap_cause = CAUSE_CANNOT_HOOK;
        awaits_name = false;
    }
    if (!heap_cause || awaits_name)
        memcheck_prepare(traces_allocator);
    spawns_init();
    connect_and_start(&identity);
}

/* An agent that came late only waits for the collector to knock. What may take libc's locks is
 * done now, since a call through the door comes at any moment. */
static NOINLINE void begin_after_exec(void) {
    lineage.has_started = true;
    idle_image.ticket = TICKET_OFF;
    objects_init();
    if (!object_agent())
        return;
    /* Before any system call of ours, even that of looking up a function. */
    bool is_configured = !agent_came_late && config_init(startup.envp);
    if (is_configured && !carried_filters_adopt(startup.envp))
        sandbox_add_strict();
    passage_init();
    libc_watch_forks(note_fork, resume_parent, resume_child);
    ending_init();
    if (is_configured)
        begin_from_environment();
    door_init();
}

static struct identity attached SPARSE; /* too large for the door's stack */

enum cause lifecycle_choose(void) {
    identify(&attached, true);
    select_by_name(&attached);
    return awaits_name ? CAUSE_NONE : heap_cause;
}

enum cause lifecycle_attach(void) {
    heap_forget();
    sites_begin_image();
    threads_begin_image();
    modules_doubt_all();
    channel_blind = CAUSE_UNKNOWN_INHERITANCE;
    enum cause cause = take_page(true) ? connect_and_start(&attached) : CAUSE_MEMORY_LIMIT;
    if (!cause && !heap_cause)
        pymalloc_enter();
    return cause;
}

void lifecycle_detach(void) {
    pymalloc_leave();
    image_stop_recording();
    actions_end();
    image = &idle_image;
    idle_image.ticket = TICKET_OFF;
    lineage.is_followed = awaits_name = false;
    forktail_door.token = 0;
    tracepoints_switch_off();
    channel_let_go();
    heap_forget();
}

static void begin_after_fork(void) {
    int pid = SYS(getpid);
    lineage.is_followed = lineage.is_followed && config.flags & CONFIG_FOLLOW_FORK;
    image->by_fork = true;
    if (channel_blind && channel_blind != CAUSE_DEEPBIND && channel_blind != CAUSE_STRIPPED_MALLOC)
        channel_blind = CAUSE_UNKNOWN_INHERITANCE;
    char name[16] = "";
    enum cause cause = CAUSE_SECCOMP;
    if (lineage.is_followed && filters_are_known()) {
        SYS(prctl, PR_GET_NAME, name);
        cause = channel_connect(name, exe_path, lineage.ancestor_pid);
    }
    if (cause == CAUSE_NONE) {
        lineage.ancestor_pid = pid;
        blocks_begin_image();
        sites_begin_image();
        threads_begin_image();
        mappings_begin_image();
        modules_announce_all();
        tracepoints_begin_image();
        image->connected = true;
        start_recording();
    } else {
        if (lineage.is_followed)
            channel_post(NOTICE_UNRECORDED, channel_pids_differ ? 0 : pid, cause, 0, NULL, NULL);
        heap_cause = heap_cause ? heap_cause : cause;
        awaits_name = false;
        tracepoints_switch_off();
        image_stop_recording();
    }
    STORE(image->pid, pid);
}

static void begin_once(void *unused) {
    (void)unused;
    if (lock_take(&image->lock, 10 * SECOND_NS)) {
        if (!image->ticket)
            begin_after_fork();
        lock_release(&image->lock);
    }
}

bool image_begin(void) {
    if (unlikely(!lineage.has_started))
        begin_after_exec();
    if (unlikely(!LOAD(image->ticket)))
        deep_call(begin_once, NULL);
    return LOAD(image->ticket) && image->connected;
}

/* The library is linked to be initialised first, ahead of any constructor that allocates. */
__attribute__((constructor)) static void on_load(void) {
    image_begin();
}

void lifecycle_renamed(void) {
    char name[16] = "";
    emit_renamed();
    if (SYS(gettid) != SYS(getpid) || SYS(prctl, PR_GET_NAME, name) < 0 || !image_begin())
        return;
    image_post(NOTICE_NAME, 0, name, NULL);
    if (awaits_name && image_is_mine() && config_selects('+', (const char *[]){name, NULL})) {
        awaits_name = false;
        heap_cause = CAUSE_NONE;
        channel_note_blind(image->missed_calls ? CAUSE_LATE_START : CAUSE_UNKNOWN_INHERITANCE);
        start_recording();
    }
}
