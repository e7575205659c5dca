/* small_stacks PLACE: prints how many bytes of stack each piece of work takes there. Each
 * runs in a new child, so that it is the first of its kind. */
#include <forktail.h>
#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <ucontext.h>

#include "common.h"

#define STACK_BYTES (128 << 10)
#define PAINT 0xa5

static char *stack;
static size_t *deepest; /* shared with the children */
static void (*work)(void);
static char *const true_argv[] = {"true", NULL};
static char *many_variables[300];

static void measure(void) {
    size_t unused = 0;
    while (stack[unused] == (char)PAINT)
        unused++;
    if (*deepest < STACK_BYTES - unused)
        *deepest = STACK_BYTES - unused;
}

APART void descend(unsigned path, int depth) {
    if (!depth)
        free(use(malloc(33)));
    else if (path & 1)
        descend(path / 2, depth - 1), use(NULL);
    else
        descend(path / 2, depth - 1), use(&path);
}

static void allocate(void) {
    free(use(malloc(10)));
    lose(1001);
}

static void many_sites(void) {
    for (unsigned path = 0; path < 1 << 12; path++)
        descend(path, 12);
}

static void resize(void) {
    free(use(realloc(use(realloc(use(malloc(10)), 9000)), 90000)));
    free(use(malloc(60000)));
}

static void map_pages(void) {
    munmap(mremap(map(4096), 4096, 8192, MREMAP_MAYMOVE), 8192);
}

static void pool(void) {
    char *chunk = malloc(5000);
    FORKTAIL_ALLOC(chunk, 100);
    FORKTAIL_FREE(chunk);
    free(chunk);
}

static void trace(void) {
    FORKTAIL_EVENT(small, step, FT_STR(text, "some"), FT_I32(number, 1));
}

static void rename_thread(void) {
    prctl(PR_SET_NAME, "renamed");
}

static void start_child(void) {
    int child = fork();
    if (!child) {
        free(use(malloc(10)));
        measure();
        _exit(0);
    }
    CHECK(waitpid(child, NULL, 0) == child);
}

static void spawn(void) {
    pid_t child;
    CHECK(posix_spawn(&child, "/bin/true", NULL, NULL, true_argv, many_variables) == 0);
    CHECK(waitpid(child, NULL, 0) == child);
}

static void end(void) {
    exit(0);
}

static void end_at_once(void) {
    _exit(0);
}

static void replace(void) {
    execl("/bin/true", "true", NULL);
}

static void replace_environment(void) {
    execve("/bin/true", true_argv, many_variables);
}

static void *in_thread(void *unused) {
    work();
    return unused;
}

static void in_handler(int signal) {
    (void)signal;
    work();
}

static void run_in(const char *place) {
    if (!strcmp(place, "thread")) {
        pthread_attr_t attributes;
        pthread_t thread;
        pthread_attr_init(&attributes);
        pthread_attr_setstack(&attributes, stack, STACK_BYTES);
        CHECK(!pthread_create(&thread, &attributes, in_thread, NULL) &&
              !pthread_join(thread, NULL));
    } else if (!strcmp(place, "handler")) {
        sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = STACK_BYTES}, NULL);
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = in_handler, .sa_flags = SA_ONSTACK},
                  NULL);
        raise(SIGUSR1);
    } else {
        ucontext_t home, away;
        getcontext(&away);
        away.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
        away.uc_link = &home;
        makecontext(&away, work, 0);
        swapcontext(&home, &away);
    }
}

static void *map_as(size_t size, int sharing) {
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED);
    return pages;
}

/* A stack is shared, so that it can be read after an exit or an exec, unless the work forks. */
static void report(const char *place, const char *name, void (*function)(void)) {
    work = function;
    *deepest = 0;
    stack = memset(map_as(STACK_BYTES, work == start_child ? MAP_PRIVATE : MAP_SHARED), PAINT,
                   STACK_BYTES);
    int status, child = fork();
    if (!child) {
        if (work == end || work == end_at_once || work == replace || work == replace_environment)
            lose(1002);
        run_in(place);
        measure();
        memset(stack, PAINT, STACK_BYTES);
        scrub();
        _exit(0);
    }
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    measure();
    dprintf(1, "%s %zu\n", name, *deepest);
    munmap(stack, STACK_BYTES);
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    deepest = map_as(sizeof *deepest, MAP_SHARED);
    for (size_t i = 0; i + 1 < sizeof many_variables / sizeof *many_variables; i++)
        many_variables[i] = "SOME=thing";
#define REPORT(function) report(argv[1], #function, function)
    REPORT(allocate);
    REPORT(many_sites);
    REPORT(resize);
    REPORT(map_pages);
    REPORT(pool);
    REPORT(trace);
    REPORT(rename_thread);
    REPORT(start_child);
    REPORT(spawn);
    REPORT(end);
    REPORT(end_at_once);
    REPORT(replace);
    REPORT(replace_environment);
    return 0;
}
