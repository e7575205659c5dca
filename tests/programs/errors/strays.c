/* Stray reads and writes. Each mode goes on afterwards. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>

#include "modes.h"

#define MANY 50000

static size_t size;
static volatile char sink;
static char *volatile block;

static char *make(void) {
    return memset(malloc(size), 'x', size); /* make */
}

static void release(char *old) {
    free(old); /* release */
}

/* The watchpoints go to the newest block. */
static void make_older(void) {
    block = make();
    release(make());
}

static void reads_past(void) {
    block = make();
    sink = block[size]; /* reads_past */
    release(block);
}

/* It crosses the padding first, and that is no second error. */
static void runs_past(void) {
    make_older();
    for (size_t i = 0; i < size + 40; i++)
        block[i] = 1; /* runs_past */
    release(block);
}

/* A site's second block has its guard before it. */
static void reads_before(void) {
    for (int i = 0; i < 2; i++) {
        block = make();
        sink = block[-i]; /* reads_before */
        release(block);
    }
}

/* More than a site's early blocks, so that only a guard for every block finds it. */
static void reads_late_freed(void) {
    for (int i = 0; i < 10000; i++)
        release(block = make());
    sink = block[3]; /* reads_late_freed */
}

static void reads_freed(void) {
    release(block = make());
    sink = block[3]; /* reads_freed */
    CHECK(sink == 'x' || size > 1 << 20);
}

static void writes_freed(void) {
    release(block = make());
    block[8] = 1; /* writes_freed */
}

static void uses_old_place(void) {
    block = make();
    char *larger = realloc(block, size + 1); /* resize */
    sink = *block;                           /* uses_old_place */
    free(larger);
}

static void writes_padding(void) {
    make_older();
    block[size] = 0;
    release(block);
}

static void writes_before_kept(void) {
    make_older();
    block[-2] = 0;
}

static void copies_past(void) {
    char text[200] = "";
    memset(text, 'y', size);
    block = make();
    strcpy(block, text); /* copies_past */
    release(block);
}

static void prints_past(void) {
    block = make();
    snprintf(block, opaque(99), "%*d", (int)size, 1); /* prints_past */
    release(block);
}

static void prints_far_past(void) {
    block = make();
    sprintf(block, "%*d", (int)size + 50, 1); /* prints_far_past */
    release(block);
}

static void gets_past(void) {
    char line[] = "fourteen bytes";
    block = make();
    CHECK(fgets(block, opaque(99), fmemopen(line, strlen(line), "r"))); /* gets_past */
    release(block);
}

static void measures_past(void) {
    block = make();
    sink = strlen(block); /* measures_past */
    release(block);
}

static void copies_from_before(void) {
    char copy[8];
    block = make();
    memcpy(copy, block - 4, opaque(8)); /* copies_from_before */
    release(block);
}

static void reads_file_past(void) {
    block = make();
    ssize_t count = read(open("/dev/zero", O_RDONLY), block, size + 100); /* reads_file_past */
    CHECK(count == (ssize_t)size + 100);
    release(block);
}

static void *read_past(void *unused) {
    reads_past();
    return unused;
}

static void in_thread(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, read_past, NULL);
    pthread_join(thread, NULL);
}

static void on_signal(int number) {
    (void)number;
    reads_past();
}

static void in_handler(void) {
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
}

static void with_own_handler(void) {
    signal(SIGSEGV, _exit);
    reads_past();
}

static void with_signals_blocked(void) {
    sigset_t all, mask;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    in_thread();
    sigprocmask(SIG_UNBLOCK, &all, &mask);
    CHECK(sigismember(&mask, SIGSEGV));
    sigprocmask(SIG_BLOCK, NULL, &mask);
    CHECK(!sigismember(&mask, SIGSEGV));
}

static void read_inherited(void) {
    sink = block[3]; /* read_inherited */
}

static void in_worker(void) {
    release(block = make());
    in_child(read_inherited);
}

/* Two neighbours from a site that has long stopped getting guards. Packed blocks are close. */
static char *blocks[MANY];

static size_t make_many(void) {
    size_t i = 0;
    for (; i < MANY; i++)
        blocks[i] = make();
    for (i -= 2; (size_t)(blocks[i + 1] - blocks[i]) > 2 * size + 64;)
        i--;
    return i;
}

static void release_many(void) {
    for (size_t i = MANY; i--;)
        release(blocks[i]);
}

static void spills_into_next(void) {
    block = blocks[make_many()];
    for (size_t i = 0; i < 3 * size + 64; i++)
        block[i] = 1;
    release_many();
}

static void writes_quarantined(void) {
    block = blocks[make_many()];
    release_many();
    block[20] = 1;
}

static void writes_until_reuse(void) {
    writes_quarantined();
    for (int i = 0; i < 20000; i++)
        free(malloc(1000)); /* churn */
}

static void clears_quarantined(void) {
    block = blocks[make_many()];
    release_many();
    memset(block, 0, size); /* clears_quarantined */
}

static void frees_twice(void) {
    release(block = make());
    free(block); /* frees_twice */
}

static void frees_interior(void) {
    block = make();
    free(block + opaque(8)); /* frees_interior */
    release(block);
}

int main(int argc, char **argv) {
    size = argc > 2 ? strtoul(argv[2], NULL, 10) : 48;
    MODE(reads_past);
    MODE(runs_past);
    MODE(reads_before);
    MODE(reads_late_freed);
    MODE(reads_freed);
    MODE(writes_freed);
    MODE(uses_old_place);
    MODE(writes_padding);
    MODE(writes_before_kept);
    MODE(copies_past);
    MODE(prints_past);
    MODE(prints_far_past);
    MODE(gets_past);
    MODE(measures_past);
    MODE(copies_from_before);
    MODE(reads_file_past);
    MODE(in_thread);
    MODE(in_handler);
    MODE(with_own_handler);
    MODE(with_signals_blocked);
    MODE(in_worker);
    MODE(spills_into_next);
    MODE(writes_quarantined);
    MODE(writes_until_reuse);
    MODE(clears_quarantined);
    MODE(frees_twice);
    MODE(frees_interior);
    return 98;
}
