/* What threads hold while they live, and leave behind when they end. Sizes from 1001 are lost, and
 * those from 2001 reachable. */
#include <dlfcn.h>
#include <link.h>
#include <signal.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "heap/common.h"

static __thread void *volatile local;
static void (*hold_locally)(void *);
static int ready, last_tid, parked[100];
static pthread_t kept_thread;

/* Returns once the thread is in this state, or is gone. */
APART void await_state(int tid, const char *state) {
    char path[64], text[256] = "";
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", tid);
    for (FILE *file; !strstr(text, state) && (file = fopen(path, "r")); usleep(200))
        use(fgets(text, sizeof text, file)), fclose(file);
}

APART void await_end(int *tid) {
    await_count(tid, 1);
    await_state(*tid, ") Z");
}

APART void arrive(void) {
    static int count;
    parked[COUNT_UP(count) - 1] = syscall(SYS_gettid);
    COUNT_UP(ready);
}

APART void await_parked(int count) {
    await_count(&ready, count);
    for (int i = 0; i < count; i++)
        await_state(parked[i], ") S");
}

APART void *forever(void) {
    scrub();
    for (arrive();;)
        pause();
    return NULL;
}

APART void *leave_things(void *argument) {
    void *volatile on_stack = malloc(1001);
    local = malloc(1002);
    if (hold_locally)
        hold_locally(malloc(1003));
    use(on_stack), use(argument);
    __atomic_store_n(&last_tid, syscall(SYS_gettid), __ATOMIC_SEQ_CST);
    return use(malloc(1005));
}

APART void load(void) {
    CHECK(hold_locally = dlsym(dlopen(getenv("LIBRARY"), RTLD_NOW), "hold_locally"));
}

APART void joined(void) {
    load();
    pthread_join(start(leave_things, malloc(1004)), NULL);
}

APART void detached(void) {
    load();
    pthread_detach(start(leave_things, malloc(1004)));
    await_end(&last_tid);
}

APART void not_joined(void) {
    load();
    kept_thread = start(leave_things, malloc(1004));
    await_end(&last_tid);
}

APART void unloaded(void) {
    void *library = dlopen(getenv("LIBRARY"), RTLD_NOW);
    ((void (*)(void *))dlsym(library, "hold_locally"))(malloc(1001));
    CHECK(dlclose(library) == 0);
}

APART void litter(void) {
    void *volatile copies[512];
    copies[0] = malloc(1001);
    for (int i = 1; i < 512; i++)
        copies[i] = copies[0];
}

/* The frames of libc's waiting functions lie over all those copies. */
APART void *wait_on_litter(void *way) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    static int ends[2];
    static void *buffer;
    CHECK(pipe(ends) == 0);
    buffer = way == (void *)2 ? malloc(2001) : NULL;
    if (way == (void *)1)
        pthread_mutex_lock(&mutex);
    scrub();
    litter();
    arrive();
    if (way == (void *)1)
        pthread_cond_wait(&never, &mutex);
    else if (way == (void *)2)
        CHECK(read(ends[0], __atomic_exchange_n(&buffer, NULL, __ATOMIC_RELAXED), 1));
    else
        sleep(1000);
    return NULL;
}

APART void waiting(void) {
    for (long way = 0; way < 3; way++) {
        start(wait_on_litter, (void *)way);
        await_parked(way + 1);
    }
}

APART void *idle(void *unused) {
    for (arrive();;)
        pause();
    return unused;
}

/* The next thread gets the same descriptor, with the old result still in it. */
APART void stack_used_again(void) {
    joined();
    start(idle, NULL);
    await_parked(1);
}

APART void *hold_things(void *argument) {
    void *volatile on_stack = malloc(2001);
    local = malloc(2002);
    hold_locally(malloc(2003));
    stack_t other = {.ss_sp = malloc(65536), .ss_size = 65536};
    CHECK(sigaltstack(&other, NULL) == 0);
    memset(use(&other), 0, sizeof other);
    forever();
    return use(on_stack), use(argument);
}

APART void living(void) {
    load();
    start(hold_things, malloc(2004));
    await_parked(1);
}

APART void lose_deep(void) {
    void *volatile room[8192];
    room[0] = malloc(1001);
    use((void *)room);
}

APART void *neighbour(void *unused) {
    void *volatile on_stack = malloc(2001);
    lose_deep();
    forever();
    return use(on_stack), unused;
}

/* With no guard pages, the kernel makes one mapping of the stacks and of what lies between them. */
APART void merged(void) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setguardsize(&attributes, 0);
    pthread_attr_setstacksize(&attributes, 1 << 20);
    for (int i = 0; i < 6; i++) {
        CHECK(pthread_create(&kept_thread, &attributes, neighbour, NULL) == 0);
        void **data = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
        *data = malloc(2002);
    }
    use(mmap(NULL, 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    await_parked(6);
}

APART void given_stack(void) {
    pthread_attr_t attributes;
    char *memory = map(2 << 20);
    *(void **)memory = malloc(2002);
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, memory + (1 << 20), 1 << 20);
    CHECK(pthread_create(&kept_thread, &attributes, neighbour, NULL) == 0);
    await_parked(1);
}

APART void many(void) {
    static pthread_t threads[200];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 128 << 10);
    for (int i = 0; i < 200; i++)
        CHECK(!pthread_create(threads + i, &attributes, i % 2 ? neighbour : leave_things, NULL));
    for (int i = 0; i < 200; i += 2)
        pthread_join(threads[i], NULL);
    await_parked(100);
}

APART void *outlive_main(void *lent) {
    int main_tid = getpid();
    await_end(&main_tid);
    use(lent);
    scrub();
    exit(0);
}

APART void end_main(void **lent) {
    void *volatile on_stack = malloc(1001);
    local = malloc(1002);
    hold_locally(malloc(1003));
    start(outlive_main, lent);
    use(on_stack);
    pthread_exit(NULL);
}

APART void main_ends(void) {
    void *lent[2048] = {malloc(2001)}; /* deeper than libc goes on its way out */
    load();
    end_main(lent);
}

APART void *fill_in_child(void *place) {
    if (!fork()) {
        *(void **)place = malloc(2001);
        scrub();
        _exit(0);
    }
    CHECK(wait(NULL) > 0);
    return NULL;
}

APART void *lend_a_local(void *unused) {
    void *place = NULL;
    pthread_join(start(fill_in_child, &place), NULL);
    return unused;
}

APART void parents_thread(void) {
    pthread_join(start(lend_a_local, NULL), NULL);
}

APART pthread_mutex_t *locked_mutex(void) {
    pthread_mutex_t *mutex = calloc(1, 2001);
    pthread_mutex_lock(mutex);
    arrive();
    return mutex;
}

APART void *wait_with_own_mutex(void *unused) {
    static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    pthread_cond_wait(&never, locked_mutex());
    return unused;
}

APART void **place_for_result(void) {
    arrive();
    return malloc(2002);
}

APART void *join_into_block(void *unused) {
    pthread_join(kept_thread, place_for_result());
    return unused;
}

APART void held_by_libc(void) {
    kept_thread = start(wait_with_own_mutex, NULL);
    start(join_into_block, NULL);
    await_parked(2);
}

#ifdef __GLIBC__
APART void exit_from_depth(long depth) {
    if (depth)
        exit_from_depth(depth - 1);
    else if (!ready)
        exit(0);
    use(NULL);
}

APART void be_deep(void) {
    exit_from_depth(20000);
}

APART void switch_to(char *stack, size_t size) {
    void *volatile below = malloc(2001);
    static ucontext_t home, away;
    getcontext(&away);
    away.uc_stack = (stack_t){.ss_sp = stack, .ss_size = size};
    makecontext(&away, be_deep, 0);
    scrub();
    swapcontext(&home, &away);
    use(below);
}

/* The coroutine is too deep to be walked to its start. */
APART void coroutine_in_a_frame(void) {
    char stack[2 << 20];
    switch_to(stack, sizeof stack);
}

APART void *unload(void *library) {
    arrive();
    dlclose(library);
    return NULL;
}

/* The loader unmaps a library before it takes it off its list. Nothing can hold it between the two,
 * so this listing holds it just before, and begins the unmapping for it. */
APART int exit_while_listing(struct dl_phdr_info *info, size_t size, void *library) {
    (void)info, (void)size;
    struct link_map *object;
    CHECK(dlinfo(library, RTLD_DI_LINKMAP, &object) == 0);
    start(unload, library);
    await_count(&ready, 1);
    await_state(parked[0], ") S");
    CHECK(munmap((void *)object->l_addr, (uintptr_t)object->l_ld + 1 - object->l_addr) == 0);
    _exit(0);
}

APART void *list_after_main(void *library) {
    await_state(getpid(), ") Z");
    dl_iterate_phdr(exit_while_listing, library);
    return NULL;
}

APART void half_unloaded(void) {
    lose(1001);
    start(list_after_main, dlopen(getenv("LIBRARY"), RTLD_NOW));
    scrub();
    pthread_exit(NULL);
}
#endif

int main(int argc, char **argv) {
    MODE(joined);
    MODE(detached);
    MODE(not_joined);
    MODE(stack_used_again);
    MODE(living);
    MODE(unloaded);
    MODE(waiting);
    MODE(merged);
    MODE(given_stack);
    MODE(many);
    MODE(main_ends);
    MODE(parents_thread);
    MODE(held_by_libc);
#ifdef __GLIBC__
    MODE(coroutine_in_a_frame);
    MODE(half_unloaded);
#endif
    return 2;
}
