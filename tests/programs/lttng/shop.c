/* shop [PROVIDER] SCENE: fires LTTng-UST's tracepoints, and has no others. */
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "lttng/shop.h"

#include <dlfcn.h>
#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

void logs(void);

static void fields(void) {
    static const int16_t items[] = {1, -2, 0x0304, -32768};
    const int64_t numbers[] = {0, -1, 0x0102030405060708, INT64_MIN, INT64_MAX, -200};
    const double reals[] = {0, -0.1, 1e300, INFINITY, 5e-324, 1.5};
    for (int i = 0; i < 6; i++)
        lttng_ust_tracepoint(shop, numbers, numbers[i], reals[i]);
    lttng_ust_tracepoint(shop, runs, "h\303\251llo \"you\"\n", items, 4);
    lttng_ust_tracepoint(shop, runs, NULL, items, 0);
    lttng_ust_tracepoint(shop, runs, "", items, 1);
    for (int i = -1; i < 12; i += 1 + (i > 0 && i < 8) * 3)
        lttng_ust_tracepoint(shop, choices, i);
    lttng_ust_tracepoint(shop, empty);
    static char page[10000];
    lttng_ust_tracepoint(shop, bytes, (char *)memset(page, 'p', sizeof page), sizeof page);
    logs();
#ifdef WITH_BLOBS
    lttng_ust_tracepoint(shop, blobs, "abc");
#endif
}

static void who(void) {
    lttng_ust_tracepoint(shop, who, getpid(), gettid());
}

static void *who_in_thread(void *unused) {
    who();
    return unused;
}

static void in_thread(void *(*function)(void *)) {
    pthread_t thread;
    pthread_create(&thread, NULL, function, NULL);
    pthread_join(thread, NULL);
}

static bool is_enough;

static void *tick(void *count) {
    int *fired = (int *)count;
    while (!__atomic_load_n(&is_enough, __ATOMIC_RELAXED)) {
        for (int i = 0; i < 200; i++, ++*fired)
            lttng_ust_tracepoint(shop, tick, *fired);
        usleep(1000);
    }
    return NULL;
}

static sem_t inside, may_leave;
static pthread_t last_out;

static int stay_inside(void) {
    sem_post(&inside);
    return sem_wait(&may_leave);
}

static void *get_stuck(void *unused) {
    if (lttng_ust_tracepoint_enabled(shop, during))
        lttng_ust_do_tracepoint(shop, during, stay_inside);
    sem_post(&inside);
    return unused;
}

static pthread_t leave_a_thread_inside(void) {
    pthread_t thread;
    sem_init(&inside, 0, 0);
    sem_init(&may_leave, 0, 0);
    pthread_create(&thread, NULL, get_stuck, NULL);
    sem_wait(&inside);
    return thread;
}

/* This runs after the destructors that LTTng's header adds. */
__attribute__((destructor(101))) static void let_it_out(void) {
    if (last_out && !sem_post(&may_leave))
        pthread_join(last_out, NULL);
}

static int changed_errnos;

static void *fire_and_stay(void *unused) {
    errno = EDOM;
    who();
    changed_errnos += errno != EDOM;
    sem_post(&inside);
    pause();
    return unused;
}

/* Enough of them that LTTng's table of threads outgrows its page. */
static int many_threads(void) {
    pthread_t thread;
    sem_init(&inside, 0, 0);
    for (int i = 0; i < 100; i++, sem_wait(&inside))
        pthread_create(&thread, NULL, fire_and_stay, NULL);
    return changed_errnos;
}

/* Each child fires from a new thread too. Recorded or not, LTTng's destructor would then crash. */
static int crowd(void) {
    pthread_t threads[8];
    int fired[8] = {0}, total = 0, failures = 0, status;
    for (int i = 0; i < 8; i++)
        pthread_create(&threads[i], NULL, tick, &fired[i]);
    for (int i = 0; i < 100; i++) {
        if (!fork()) {
            who();
            in_thread(who_in_thread);
            _exit(0);
        }
        failures += wait(&status) < 0 || status;
    }
    __atomic_store_n(&is_enough, true, __ATOMIC_RELAXED);
    for (int i = 0; i < 8; total += fired[i++])
        pthread_join(threads[i], NULL);
    printf("%d\n", total);
    return failures;
}

static void family(char *self) {
    who();
    if (!fork()) {
        who();
        execl(self, self, "who", NULL);
    }
    wait(NULL);
    if (!daemon(1, 1))
        who();
}

static void wild(void) {
    size_t page = getpagesize();
    char *last =
        (char *)mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(last + page, page, PROT_NONE);
    lttng_ust_tracepoint(shop, bytes, (char *)memset(last, 'w', page), 1ul << 30);
    lttng_ust_tracepoint(shop, bytes, last, SIZE_MAX);
    lttng_ust_tracepoint(shop, bytes, NULL, 5);
    lttng_ust_tracepoint(shop, pair, NULL);
    static char large[100000];
    lttng_ust_tracepoint(shop, bytes, (char *)memset(large, 'l', sizeof large), sizeof large);
    lttng_ust_tracepoint(shop, bytes, NULL, 0);
}

static void exit_now(int signal) {
    exit(signal - SIGUSR1);
}

static int interrupt(void) {
    return raise(SIGUSR1);
}

/* Prints whether the tracepoint is on, and fires it, for each line. */
static void steps(void) {
    char line[16];
    for (int i = 0; fgets(line, sizeof line, stdin); i++) {
        lttng_ust_tracepoint(shop, tick, i);
        lttng_ust_tracepoint(shop, empty);
        printf("%d\n", lttng_ust_tracepoint_enabled(shop, empty) != 0);
        fflush(stdout);
    }
}

int main(int argc, char **argv) {
    const char *scene = argv[argc - 1];
    if (argc > 2 && !dlopen(argv[1], RTLD_NOW))
        return 1;
    if (!strcmp(scene, "crowd"))
        return crowd();
    if (!strcmp(scene, "fields"))
        fields();
    if (!strcmp(scene, "who"))
        who();
    if (!strcmp(scene, "family"))
        family(argv[0]);
    if (!strcmp(scene, "wild"))
        wild();
    if (!strcmp(scene, "steps"))
        steps();
    if (!strcmp(scene, "stuck"))
        leave_a_thread_inside();
    if (!strcmp(scene, "outlast"))
        last_out = leave_a_thread_inside();
    if (!strcmp(scene, "threads"))
        return many_threads();
    if (!strcmp(scene, "fork-inside")) {
        int status;
        leave_a_thread_inside();
        if (fork())
            _exit(wait(&status) < 0 || status);
        who();
    }
    if (!strcmp(scene, "exit-inside")) {
        signal(SIGUSR1, exit_now);
        lttng_ust_tracepoint(shop, during, interrupt);
        return 1;
    }
}
