#include "heap/memcheck/watchpoints.h"

#include <linux/prctl.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "base/arena.h"
#include "base/deep.h"
#include "base/proc.h"
#include "base/sandbox.h"
#include "base/text.h"
#include "culprit.h"
#include "elf/rebind.h"
#include "heap/allocator.h"
#include "heap/memcheck/pages.h"
#include "heap/memcheck/strays.h"
#include "heap/memcheck/zones.h"
#include "image/image.h"
#include "signals/actions.h"
#include "signals/spare_stacks.h"

#define REGISTERS 4
#define LONGEST_PIECE 8
#define WATCHED_THREADS 8
/* In a virtual machine, watching a block costs as much as twenty guard pages. Each image has one
 * allowance for the first blocks of sites, and one for their next few. Then a thread earns one for
 * a new site with every so many blocks. */
#define ALLOWANCE 128
#define EARLY_BLOCKS 64
#define BLOCKS_PER_WATCH 8192
/* Each switch of threads is slower meanwhile, so a block is not watched for ever. */
#define OLDEST_BLOCKS 65536
#define MOST_SOUND_TRAPS 16
/* A trap may come in a handler of the program's, which is on that stack already. */
#define LEAST_SIGNAL_STACK (16u << 10)
#define PATIENCE_ROUNDS 10000
#define LONGEST_LINE 256
/* The kernel hands this back with each trap, and the piece's length in its last byte. */
#define SIGNATURE 0x666f726b74616900ull

struct watches {
    uint32_t allowed[2], turn;
    struct watch {
        uintptr_t owner;                 /* a thread pointer */
        const struct slot *slot, *stack; /* the second is the signal stack, if that is a block */
        uintptr_t pages[REGISTERS];
        uint32_t sound_traps;
    } threads[WATCHED_THREADS];
};

/* The kernel's perf_event_attr and its siginfo for a perf event, which old headers lack. */
struct event {
    uint32_t type, size;
    uint64_t config, period, unused[2], flags;
    uint32_t wakeup, access;
    uint64_t address, length, more[6], data;
};

struct trap {
    int signal, error, code;
    uintptr_t address;
    uint64_t data;
    uint32_t type, is_delayed;
};

static bool is_possible;
static long (*real_ptrace)(long, long, long, long);
static __thread const struct slot *forked_with __attribute__((tls_model("initial-exec")));
static __thread uint64_t chosen_at __attribute__((tls_model("initial-exec")));
static __thread bool has_watched __attribute__((tls_model("initial-exec")));

/* There is a page only while the kernel has no filter for this process, so none is asked. */
static void set_page(uintptr_t *place, uintptr_t page) {
    if ((page = __atomic_exchange_n(place, page, __ATOMIC_SEQ_CST)))
        arch_syscall(__NR_munmap, page, page_size, 0, 0, 0, 0);
}

static void clear(struct watch *watch) {
    STORE(watch->slot, NULL);
    STORE(watch->stack, NULL);
    for (size_t i = 0; i < REGISTERS; i++)
        set_page(&watch->pages[i], 0);
}

static struct watch *own_watch(void) {
    struct watches *all = LOAD(image->watches);
    for (size_t i = 0; all && i < WATCHED_THREADS; i++)
        if (LOAD(all->threads[i].owner) == arch_thread_pointer())
            return &all->threads[i];
    return NULL;
}

/* With no slot, all of them. */
void watchpoints_forget(const struct slot *slot) {
    struct watches *all = LOAD(image->watches);
    for (size_t i = 0; all && i < WATCHED_THREADS; i++)
        if (!slot || PEEK(all->threads[i].slot) == slot || PEEK(all->threads[i].stack) == slot)
            clear(&all->threads[i]);
}

void watchpoints_forget_own(void) {
    struct watch *watch = own_watch();
    if (watch)
        clear(watch);
}

/* Returns the mapping that keeps it, or 0. */
static uintptr_t watch_piece(uintptr_t address, size_t length) {
    enum { BREAKPOINT = 5, READ_OR_WRITE = 3, CLOSE_ON_EXEC = 8 };
    const uint64_t not_kernel = 1 << 5 | 1 << 6, ends_at_exec = 1ull << 36, traps = 1ull << 37;
    struct event event = {.type = BREAKPOINT,
                          .size = sizeof event,
                          .period = 1,
                          .flags = not_kernel | ends_at_exec | traps,
                          .access = READ_OR_WRITE,
                          .address = address,
                          .length = length,
                          .data = SIGNATURE | length};
    long fd = SYS(perf_event_open, &event, 0, -1, -1, CLOSE_ON_EXEC);
    if (fd < 0 && fd != -ENOSPC && fd != -EMFILE) /* a debugger may have the registers for now */
        STORE(is_possible, false);
    if (fd < 0)
        return 0;
    long page = sys_map(NULL, page_size, PROT_READ, MAP_SHARED, fd);
    arch_syscall(__NR_close, fd, 0, 0, 0, 0, 0);
    return sys_failed(page) ? 0 : page;
}

/* A register takes an aligned piece of 1, 2, 4 or 8 bytes. They go outwards from the block: first
 * up to the guard after it, but with one kept for its other side. */
static void watch_sides(struct watch *watch, const struct slot *slot) {
    struct range data = slots_data(slots_chunk(slot->start), slot);
    uintptr_t before = slot->start, after = before + slot->size;
    for (size_t i = 0; i < REGISTERS; i++) {
        bool has_front = before > data.begin;
        size_t length = MIN(after & -after, LONGEST_PIECE);
        if (after < data.end && (i < REGISTERS - 1 || !has_front)) {
            set_page(&watch->pages[i], watch_piece(after, length));
            after += length;
        } else if (has_front) {
            set_page(&watch->pages[i], watch_piece(before -= LONGEST_PIECE, LONGEST_PIECE));
        }
    }
}

/* A program that expects no signal may drop its signal stack without a word. So that must be
 * static, or the agent's, or a `block` whose free ends the watch. */
static bool has_lasting_stack(const struct slot **block) {
    stack_t stack;
    if (SYS(sigaltstack, NULL, &stack) || stack.ss_size < LEAST_SIGNAL_STACK)
        return false;
    uintptr_t address = (uintptr_t)stack.ss_sp;
    const struct chunk *chunk = slots_chunk(address);
    if (!chunk)
        return spare_stack_is_own(address) || object_with_data_at(address);
    *block = slots_at(chunk, address);
    return slots_are_paged(chunk) && LOAD((*block)->state) == SLOT_LIVE;
}

/* A filter from before the recording is unknown to the agent, and may kill for perf_event_open. */
static bool can_take_traps(void) {
    return !sandbox_active() && !SYS(prctl, PR_GET_SECCOMP) &&
           (!image->pid || image->pid == SYS(getpid)) && actions_stand_in_for(SIGTRAP);
}

/* Signals are blocked, so no handler can wait for this on the same thread. */
static void move_watch(void *slot) {
    const struct slot *stack = NULL;
    FETCH_ADD(image->watches_moving, 1);
    if (!LOAD(image->watch_pauses) && LOAD(is_possible) && can_take_traps() &&
        has_lasting_stack(&stack)) {
        struct watches *all = image->watches;
        struct watch *watch = own_watch();
        watch = watch ? watch : &all->threads[FETCH_ADD(all->turn, 1) % WATCHED_THREADS];
        clear(watch);
        watch->sound_traps = 0;
        has_watched = true;
        STORE(watch->owner, arch_thread_pointer());
        STORE(watch->stack, stack);
        STORE(watch->slot, slot);
        watch_sides(watch, slot);
    }
    FETCH_ADD(image->watches_moving, -1);
}

static struct watches *all_watches(void) {
    if (!LOAD(image->watches))
        (void)SWAP_IF(image->watches, NULL, arena_take(sizeof *image->watches));
    return LOAD(image->watches);
}

static void watch_block(const struct slot *slot) {
    uint64_t mask;
    if (!SYS(rt_sigprocmask, SIG_BLOCK, NULL, &mask, sizeof mask) && !(mask & SIGNAL_BIT(SIGTRAP)))
        deep_call(move_watch, (void *)slot);
}

/* Its string functions read past a block on purpose. Its hooks check them to the byte. */
static bool is_systems(uintptr_t pc) {
    const struct link_map *object = object_at(pc);
    return object == allocator.libc || object == object_agent() || range_has(allocator.loader, pc);
}

/* A kernel that has guard markers also has SIGTRAP from perf events, and does not force it on a
 * thread that blocks it. A block that begins a page may lose its zone to madvise. */
void watchpoints_offer(const struct slot *slot, uint64_t earlier, struct coverage *coverage,
                       uintptr_t caller) {
    uint64_t blocks = coverage->blocks;
    if (blocks - chosen_at > OLDEST_BLOCKS)
        watchpoints_forget_own();
    if (earlier >= EARLY_BLOCKS || !PEEK(is_possible) || !pages_have_markers() ||
        (slot->size >= page_size && slot->start % page_size == 0) || !all_watches())
        return;
    uint32_t *allowed = &image->watches->allowed[earlier > 0];
    bool is_allowed = PEEK(*allowed) < ALLOWANCE;
    if (!(is_allowed || (!earlier && blocks - chosen_at >= BLOCKS_PER_WATCH)) || is_systems(caller))
        return;
    FETCH_ADD(*allowed, is_allowed);
    chosen_at = blocks;
    watch_block(slot);
    const struct watch *watch = own_watch();
    coverage->watched_blocks += watch && PEEK(watch->slot) == slot && PEEK(watch->pages[0]);
}

/* Where a piece has been misused, or 0. A write shows in the zone, but so does an earlier one by
 * the kernel or another thread. An aligned load that begins in the block is sound: compilers and
 * hash functions make them, and drop the bytes beyond. */
static uintptr_t judge(const struct slot *slot, struct range piece, struct culprit culprit,
                       enum error_access *access) {
    uint8_t copy[LONGEST_PIECE]; /* by the kernel, since a read of ours would trap again */
    long length = piece.end - piece.begin;
    struct iovec to = {copy, length}, from = {(void *)piece.begin, length};
    long tid = SYS(gettid);
    if (SYS(process_vm_readv, tid, &to, 1, &from, 1) != length)
        return 0;
    struct range copied = {(uintptr_t)copy, (uintptr_t)copy + length};
    uintptr_t damage = culprit.only_reads ? 0 : zones_damage_in(copied);
    unsigned width = culprit.width;
    *access = damage ? ACCESS_WRITE : ACCESS_READ;
    if (damage || !width)
        return damage ? piece.begin + (damage - (uintptr_t)copy) : 0;
    if (piece.begin < slot->start)
        return piece.end - width;
    uintptr_t begin = ALIGN_DOWN(piece.begin, width);
    return begin >= slot->start + slot->size ? begin : 0;
}

struct hit {
    const struct trap *trap;
    const ucontext_t *context;
};

static void examine(void *context) {
    const struct hit *hit = context;
    struct watch *watch = own_watch();
    const struct slot *slot = watch ? LOAD(watch->slot) : NULL;
    struct range piece = {hit->trap->address, hit->trap->address + (uint8_t)hit->trap->data};
    if (!slot || LOAD(slot->state) != SLOT_LIVE ||
        !zones_have(slots_chunk(slot->start), slot, piece))
        return;
    struct registers at = arch_context_registers(hit->context);
    bool is_programs = !hit->trap->is_delayed && !is_systems(at.pc);
    struct culprit culprit = is_programs ? culprit_before(at.pc) : (struct culprit){0};
    enum error_access access;
    uintptr_t address = judge(slot, piece, culprit, &access);
    /* Another thread may have freed the block meanwhile. */
    if (address && is_programs && LOAD(watch->slot) == slot) {
        at.pc = culprit.pc ? culprit.pc : at.pc;
        at.interrupted = culprit.pc != 0;
        strays_report_done(slot, address, access, &at);
    }
    if (address || ++watch->sound_traps >= MOST_SOUND_TRAPS)
        clear(watch);
}

static bool is_ours(const siginfo_t *info) {
    enum { BY_PERF = 6 };
    return info->si_code == BY_PERF && (((const struct trap *)info)->data & ~0xffull) == SIGNATURE;
}

static bool filter_trap(const siginfo_t *info, ucontext_t *context) {
    if (!is_ours(info))
        return false;
    deep_call(examine, &(struct hit){(const struct trap *)info, context});
    return true;
}

/* A handler's mask may have kept one waiting. */
static void drop_pending_trap(void) {
    uint64_t set = SIGNAL_BIT(SIGTRAP);
    struct timespec no_time = {0};
    siginfo_t info;
    if (has_watched && SYS(rt_sigtimedwait, &set, &info, &no_time, sizeof set) == SIGTRAP &&
        !is_ours(&info)) {
        long pid = SYS(getpid), tid = SYS(gettid);
        SYS(rt_tgsigqueueinfo, pid, tid, SIGTRAP, &info);
    }
}

void watchpoints_leave(void) {
    watchpoints_forget_own();
    drop_pending_trap();
}

static void pause_moves(void) {
    FETCH_ADD(image->watch_pauses, 1);
    for (int round = 0; round < PATIENCE_ROUNDS && LOAD(image->watches_moving); round++)
        sys_sleep_us(100);
}

static void resume_moves(void) {
    uint32_t pauses; /* a signal handler may have forked since, and this be the child */
    while ((pauses = LOAD(image->watch_pauses)) &&
           !SWAP_IF(image->watch_pauses, pauses, pauses - 1))
        ;
}

static void hold(bool is_held) {
    if (!is_held) {
        resume_moves();
        return;
    }
    pause_moves();
    watchpoints_forget(NULL);
    drop_pending_trap();
}

void watchpoints_before_fork(void) {
    if (likely(!PEEK(is_possible)))
        return;
    pause_moves();
    const struct watch *watch = own_watch();
    forked_with = watch ? LOAD(watch->slot) : NULL;
}

void watchpoints_after_fork(bool is_child) {
    if (likely(!PEEK(is_possible)))
        return;
    if (!is_child) {
        resume_moves();
        return;
    }
    chosen_at = 0; /* its blocks are counted anew */
    if (forked_with && forked_with->state == SLOT_LIVE && all_watches())
        watch_block(forked_with);
}

/* A debugger's child would stop with a SIGTRAP that passes for that of its exec. */
static long hook_ptrace(long request, long pid, long address, long data) {
    STORE(is_possible, false);
    hold(true);
    hold(false);
    return real_ptrace(request, pid, address, data);
}

/* What follows `name` on its line, until `buffer` is used again. Empty if there is no such line. */
static const char *status_field(const char *path, const char *name, char buffer[LONGEST_LINE]) {
    struct lines lines;
    const char *line, *value = NULL;
    if (!lines_open(&lines, path, buffer, LONGEST_LINE))
        return "";
    while (!value && (line = lines_next(&lines)))
        value = text_after(line, name);
    lines_close(&lines);
    return value ? value : "";
}

/* A debugger would stop at each trap, and wants the registers. Our own sampler passes them on. */
static bool is_debugged(void) {
    char buffer[LONGEST_LINE], path[32];
    const char *value = status_field(PROC_SELF "status", "TracerPid:", buffer);
    uint64_t tracer = text_number(&value, 10);
    if (!tracer)
        return false;
    struct text text = {path, sizeof path, 0};
    text_add(&text, "/proc/");
    text_add_number(&text, tracer);
    text_add(&text, "/status");
    return !text_after(status_field(path, "Name:\t", buffer), "forktail-");
}

void watchpoints_begin(void) {
    if (is_debugged())
        return;
    struct definition definition = definition_after_agent("ptrace");
    struct rebinding rebinding = {"ptrace", hook_ptrace, definition,
                                  definition_address(definition)};
    if (!(real_ptrace = rebinding.real) || !rebind_symbols(&rebinding, 1))
        return;
    rebind_references(&rebinding, 1);
    actions_filter_traps(filter_trap, hold);
    is_possible = true;
}
