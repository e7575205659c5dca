#include "spare_stacks.h"

#include <pthread.h>
#include <sys/resource.h>

#include "base/arena.h"
#include "base/sys.h"

/* A handler of the program's that asks for a signal stack runs on it too. Only what is used costs
 * memory, but address space may be short. */
#define ROOMY_BYTES (sizeof(long) == 8 ? 256u << 10 : 64u << 10)
#define TIGHT_BYTES (32u << 10)
/* With fewer than this, it is not worth a system call to look for dead owners. */
#define FEW_STACKS 32
#define CHANGING_HANDS (-1)

struct spare {
    struct spare *next;
    struct range memory;
    uintptr_t pointer; /* its owner's thread pointer */
    int pid, tid;
};

static struct spare *spares;
static uint32_t spare_count;
static __thread struct spare *own_spare __attribute__((tls_model("initial-exec")));

/* A thread whose descriptor was where ours is must be gone. The thread that made a fork has another
 * id in the child, so the kernel is asked only about those that began in this process. */
static struct spare *find_orphan(int pid) {
    static struct spare *cursor;
    for (struct spare *spare = LOAD(spares); spare; spare = spare->next) {
        int owner = LOAD(spare->tid);
        if (owner != CHANGING_HANDS && LOAD(spare->pointer) == arch_thread_pointer() &&
            SWAP_IF(spare->tid, owner, CHANGING_HANDS))
            return spare;
    }
    for (int tries = 0; tries < 4 && LOAD(spare_count) > FEW_STACKS; tries++) {
        struct spare *spare = LOAD(cursor);
        spare = spare ? spare : LOAD(spares);
        STORE(cursor, spare->next);
        int owner = LOAD(spare->tid);
        if (owner > 0 && LOAD(spare->pid) == pid && SYS(tgkill, pid, owner, 0) == -ESRCH &&
            SWAP_IF(spare->tid, owner, CHANGING_HANDS))
            return spare;
    }
    return NULL;
}

static struct spare *add(struct spare *spare, const char *memory, size_t size) {
    uintptr_t guard = ALIGN_UP((uintptr_t)memory, page_size);
    SYS(madvise, guard, page_size, MADV_GUARD_INSTALL); /* mprotect would cost two mappings */
    spare->memory = (struct range){guard + page_size, (uintptr_t)memory + size};
    spare->tid = CHANGING_HANDS;
    do
        spare->next = LOAD(spares);
    while (!SWAP_IF(spares, spare->next, spare));
    FETCH_ADD(spare_count, 1);
    return spare;
}

static struct spare *make_spare(void) {
    bool is_limited = MIN(sys_limit(RLIMIT_AS), sys_limit(RLIMIT_DATA)) != UINT64_MAX;
    size_t size = is_limited ? TIGHT_BYTES + page_size : ROOMY_BYTES;
    struct spare *spare = arena_take(sizeof *spare);
    char *memory = spare ? arena_take(size) : NULL;
    return memory ? add(spare, memory, size) : NULL;
}

static void use_own(void) {
    struct range memory = own_spare->memory;
    stack_t stack = {.ss_sp = (void *)memory.begin, .ss_size = memory.end - memory.begin};
    SYS(sigaltstack, &stack, NULL);
}

/* The owner changes last, so that nobody sees it beside the old thread pointer. */
static void take(struct spare *spare, int pid) {
    STORE(spare->pointer, arch_thread_pointer());
    STORE(spare->pid, pid);
    long tid = SYS(gettid);
    STORE(spare->tid, MAX(tid, 0));
    own_spare = spare;
    use_own();
}

static NOINLINE void take_one(void) {
    int pid = SYS(getpid);
    struct spare *spare = find_orphan(pid);
    if (spare || (spare = make_spare()))
        take(spare, pid);
}

/* Not from the arena, which a short program may never need. */
void spare_stacks_begin(void) {
    static struct spare first;
    static char memory[ROOMY_BYTES] SPARSE;
    take(add(&first, memory, sizeof memory), SYS(getpid));
}

struct range spare_stack_at(uintptr_t address) {
    const struct spare *spare = LOAD(spares);
    while (spare && !range_has(spare->memory, address))
        spare = spare->next;
    return spare ? spare->memory : (struct range){0, 0};
}

bool spare_stack_is_own(uintptr_t address) {
    return own_spare && address == own_spare->memory.begin;
}

void spare_stacks_hide(const stack_t *now, stack_t *old) {
    if (!own_spare)
        return;
    if (old && spare_stack_is_own((uintptr_t)old->ss_sp))
        *old = (stack_t){.ss_flags = SS_DISABLE};
    if (now && now->ss_flags & SS_DISABLE)
        use_own();
}

/* A new thread starts in one of these, which jumps on to the program's function. There is one for
 * each such function, so that the argument stays where libc and the leak scan have it. */
typedef void *thread_function(void *);
#define STARTERS 64
static thread_function *functions[STARTERS];

#define EIGHT(X, high) \
    X(high##0) X(high##1) X(high##2) X(high##3) X(high##4) X(high##5) X(high##6) X(high##7)
#define EACH_STARTER(X) \
    EIGHT(X, 00)        \
    EIGHT(X, 01) EIGHT(X, 02) EIGHT(X, 03) EIGHT(X, 04) EIGHT(X, 05) EIGHT(X, 06) EIGHT(X, 07)

#define X(octal)                                   \
    static void *starter_##octal(void *argument) { \
        take_one();                                \
        return functions[octal](argument);         \
    }
EACH_STARTER(X)
#undef X
#define X(octal) starter_##octal,
static thread_function *const starters[STARTERS] = {EACH_STARTER(X)};
#undef X

static thread_function *starter_for(thread_function *function) {
    for (size_t i = 0; function && LOAD(spares) && i < STARTERS; i++)
        if (LOAD(functions[i]) == function || SWAP_IF(functions[i], NULL, function) ||
            LOAD(functions[i]) == function)
            return starters[i];
    return function;
}

uintptr_t spare_stacks_thread_function(uintptr_t function) {
    for (size_t i = 0; i < STARTERS && functions[i]; i++)
        if ((uintptr_t)starters[i] == function)
            return (uintptr_t)functions[i];
    return function;
}

/* By a jump: what libc allocates for the thread is the caller's. */
EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          thread_function *function, void *argument) {
    static void *cache;
    __typeof__(pthread_create) *real = next_function_or_late(&cache, "pthread_create");
    return real ? real(thread, attributes, starter_for(function), argument) : EAGAIN;
}
