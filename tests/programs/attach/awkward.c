/* Programs that are hard to attach to or to scan. Each prints its pid, and then goes on at each
 * line of its input, and answers. None of them leaks. */
#include <dlfcn.h>
#include <fcntl.h>
#include <forktail.h>
#include <link.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "heap/common.h"

#define COUNT 4096

/* Not aligned, so that memmove keeps the first few in a register until its end. */
static _Alignas(64) void *room[COUNT + 3];
static void **const blocks = room + 3, *volatile spare;

static void say_ready(void) {
    dprintf(1, "%d\n", getpid());
}

static int await_line(void) {
    char byte;
    return read(0, &byte, 1) == 1;
}

static void answer(void) {
    CHECK(write(1, "ok\n", 3) == 3);
}

static void idle(void) {
    say_ready();
    while (await_line())
        answer();
}

static int stay_in_loader(struct dl_phdr_info *object, size_t size, void *inside) {
    sem_post(inside);
    pause();
    return object && size;
}

static void *list_objects(void *inside) {
    dl_iterate_phdr(stay_in_loader, inside);
    return NULL;
}

/* The child has a lock of the loader's that nobody will ever give back. */
static void fork_beside_loader(void) {
    sem_t inside;
    sem_init(&inside, 0, 0);
    start(list_objects, &inside);
    sem_wait(&inside);
    int status, pid = fork();
    if (!pid)
        idle(), _exit(0);
    CHECK(waitpid(pid, &status, 0) == pid);
    _exit(status != 0);
}

/* As dlclose does, with the lock of the exit handlers. */
static void *finalize_objects(void *unused) {
    void __cxa_finalize(void *object);
    for (;;)
        __cxa_finalize(&unused);
    return NULL;
}

static int atexit_hangs(void) {
    int status, pid = fork();
    if (!pid)
        ualarm(200000, 0), atexit(answer), _exit(0);
    return waitpid(pid, &status, 0) == pid && status;
}

static void fork_beside_exit_handlers(void) {
    start(finalize_objects, NULL);
    for (int status, pid;;) {
        if (!(pid = fork()) && !atexit_hangs())
            _exit(2);
        if (!pid)
            idle(), _exit(0);
        CHECK(waitpid(pid, &status, 0) == pid);
        if (status != 2 << 8)
            _exit(status != 0);
    }
}

APART void switch_to(ucontext_t *own, ucontext_t *other) {
    char live[8192];
    memset(use(live), 7, sizeof live);
    swapcontext(own, other);
    for (size_t i = 0; i < sizeof live; i++)
        CHECK(live[i] == 7);
}

static void coroutine_in_a_frame(void) {
    static ucontext_t own, other;
    char stack[8192];
    getcontext(&other);
    other.uc_stack = (stack_t){stack, 0, sizeof stack};
    other.uc_link = &own;
    makecontext(&other, idle, 0);
    switch_to(&own, &other);
}

static void *rotate(void *unused) {
    for (;;) {
        spare = blocks[0];
        memmove(use(blocks), blocks + 1, (COUNT - 1) * sizeof *blocks);
        blocks[COUNT - 1] = spare;
    }
    return unused;
}

static void pointers_in_vectors(void) {
    say_ready();
    await_line();
    for (int i = 0; i < COUNT; i++)
        blocks[i] = malloc(40);
    start(rotate, NULL);
    usleep(20000);
    answer();
    await_line();
}

/* It empties its queue as soon as there is a copy of it. */
static void pointers_in_shared_memory(void) {
    static void *volatile ballast[300000];
    void *volatile *queue =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    say_ready();
    await_line();
    for (int i = 0; i < 100; i++)
        queue[i] = malloc(100);
    for (size_t i = 0; i < sizeof ballast / sizeof *ballast; i++)
        ballast[i] = malloc(16);
    answer();
    while (waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT | __WALL))
        usleep(200);
    for (int i = 0; i < 100; i++)
        free(queue[i]), queue[i] = NULL;
    await_line();
}

static void early_pool_is_freed(void) {
    spare = malloc(65536);
    say_ready();
    await_line();
    for (int i = 1; i <= 100; i++)
        FORKTAIL_ALLOC((char *)spare + 64 * i, 48);
    free(spare);
    spare = NULL;
    answer();
    await_line();
}

/* In place of a new memfd, its `syscall` gives a file that it may only read. */
static void lie_about_memfd(const char *path) {
    int fd = open(path, O_RDONLY);
#ifdef __x86_64__
    unsigned char code[] = {0xb8, fd, 0, 0, 0, 0xc3};
#else
    uint32_t code[] = {0xd503245f, 0xd2800000 | fd << 5, 0xd65f03c0};
#endif
    int memory = open("/proc/self/mem", O_RDWR);
    CHECK(pwrite(memory, code, sizeof code, (off_t)dlsym(RTLD_DEFAULT, "syscall")) > 0);
    CHECK(!unshare(CLONE_NEWNS) && !mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
    CHECK(!mount("tmpfs", "/tmp", "tmpfs", 0, NULL));
    idle();
}

/* Only a dlopen trips on it. */
static int stop_listing(struct dl_phdr_info *object, size_t size, void *unused) {
    return use(object) && size && !unused;
}

/* The start of a thread takes one of the loader's locks, and the listing another. */
static void *begin_listing(void *unused) {
    dl_iterate_phdr(stop_listing, NULL);
    return unused;
}

static void spoil_the_loaders_list(void) {
    struct link_map *last = _r_debug.r_map;
    while (last->l_next)
        last = last->l_next;
    last->l_name = (char *)8;
    idle();
    CHECK(!pthread_join(start(begin_listing, NULL), NULL));
    _exit(0);
}

/* The parent of a vfork cannot be stopped. */
static void *be_slow_to_stop(void *unused) {
    if (!vfork()) {
        syscall(SYS_nanosleep, &(struct timespec){1, 0}, NULL);
        syscall(SYS_exit, 0);
    }
    return unused;
}

static void slow_thread_at_each_line(void) {
    say_ready();
    while (await_line()) {
        start(be_slow_to_stop, NULL);
        answer();
    }
}

static _Thread_local volatile int signals_taken;

static void take_signal(int number) {
    signals_taken += number == SIGUSR1;
}

static void *raise_signals(void *unused) {
    for (int sent = 1;; sent++) {
        raise(SIGUSR1);
        CHECK(signals_taken == sent);
    }
    return unused;
}

static void count_signals(void) {
    signal(SIGUSR1, take_signal);
    for (int i = 0; i < 2; i++)
        start(raise_signals, NULL);
    idle();
}

int main(int argc, char **argv) {
#define ON(name) if (argc > 1 && !strcmp(argv[1], name))
    /* clang-format off */
    ON("loader") fork_beside_loader();
    ON("handlers") fork_beside_exit_handlers();
    ON("coroutine") coroutine_in_a_frame();
    ON("vectors") pointers_in_vectors();
    ON("shared") pointers_in_shared_memory();
    ON("pool") early_pool_is_freed();
    ON("spoilt") spoil_the_loaders_list();
    ON("slow") slow_thread_at_each_line();
    ON("signals") count_signals();
    ON("liar") lie_about_memfd(argv[2]);
    /* clang-format on */
}
