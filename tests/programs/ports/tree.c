/* A tree of processes that leak, for every target. It needs no other program, not even a shell. */
#include <signal.h>
#include <spawn.h>

#include "heap/common.h"

/* A statement after a call keeps the caller's frame. */
#define STAY() use(NULL)

extern char **environ;
static char self[4096];
static void *volatile global;
static __thread void *volatile local;
static void *volatile table[1 << 14]; /* a fork child's scan reads only the pages that it wrote */
static int ready;

APART void through_libc(void) {
    static char text[1002];
    memset(text, 'x', sizeof text - 1);
    CHECK(use(strdup(use(text))));
}

APART void other_functions(void) {
    void *aligned;
    CHECK(use(calloc(17, 59)) && use(realloc(use(malloc(10)), 1004)));
    CHECK(!posix_memalign(&aligned, 64, 1005) && use(aligned));
}

APART int compare(const void *left, const void *right) {
    static int calls;
    if (!calls++)
        lose(1006);
    return *(const int *)left - *(const int *)right;
}

APART void in_callback(void) {
    int numbers[] = {3, 1, 2, 5, 4};
    qsort(use(numbers), 5, sizeof *numbers, compare);
    STAY();
}

APART void *in_thread(void *unused) {
    lose(1007);
    scrub();
    return unused;
}

APART void on_signal(int number) {
    lose(1000 + number);
    STAY();
}

APART void recurse(int depth) {
    depth ? recurse(depth - 1) : lose(1009);
    STAY();
}

APART void with_array(size_t size) {
    char array[size];
    use(array);
    lose(1010);
    use(array);
}

APART void chain(void) {
    holding(1011, use(malloc(1012)));
    STAY();
}

APART void only_in_freed_memory(void) {
    void **table = use(calloc(64, sizeof *table));
    table[32] = use(malloc(1016));
    free(use(table));
    STAY();
}

APART void *hold_on_stack(void *unused) {
    void *volatile held = malloc(1014);
    COUNT_UP(ready);
    while (held)
        pause();
    return unused;
}

APART void await(pid_t child) {
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

APART void grandchild(void) {
    table[1 << 13] = malloc(2009);
    lose(2002);
    STAY();
}

APART void child(void) {
    lose(2001);
    scrub();
    free(global);
    in_child(grandchild);
    STAY();
}

APART void before_exec(void) {
    lose(2003);
    scrub();
    CHECK(!execl(self, self, "2004", NULL));
}

APART void without_exit_handlers(void) {
    lose(2007);
    scrub();
    _exit(0);
}

APART void daemonize(void) {
    pid_t parent = getpid();
    if (fork())
        _exit(0);
    setsid();
    for (int fd = 0; fd < 64; fd++)
        close(fd);
    while (getppid() == parent)
        usleep(1000);
    lose(2008);
    STAY();
}

APART void start_children(void) {
    in_child(child);
    in_child(before_exec);
    pid_t pid = vfork();
    if (!pid)
        _exit(execv(self, (char *[]){self, "2005", NULL}));
    await(pid);
    CHECK(!posix_spawn(&pid, self, NULL, NULL, (char *[]){self, "2006", NULL}, (char *[]){NULL}));
    await(pid);
    in_child(without_exit_handlers);
    in_child(daemonize);
    STAY();
}

int main(int argc, char **argv) {
    if (argc > 1) {
        lose(atoi(argv[1]));
        scrub();
        return 0;
    }
    CHECK(readlink("/proc/self/exe", self, sizeof self - 1) > 0);
    global = malloc(1013);
    local = malloc(1015);
    lose(1001);
    start_children();
    through_libc();
    other_functions();
    in_callback();
    CHECK(!pthread_join(start(in_thread, NULL), NULL));
    signal(SIGFPE, on_signal);
    raise(SIGFPE);
    recurse(100);
    with_array(100 * argc);
    chain();
    start(hold_on_stack, NULL);
    await_count(&ready, 1);
    only_in_freed_memory();
    scrub();
    return 0;
}
