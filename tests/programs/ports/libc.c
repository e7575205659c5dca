/* Leaks from the places where C libraries differ most, and calls that differ by word size. */
#define _FILE_OFFSET_BITS 64
#define _TIME_BITS 64

#include <malloc.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "heap/common.h"

static pthread_key_t key;

__attribute__((constructor)) APART void before_main(void) {
    lose(3001);
    use(NULL);
}

APART void formatted(void) {
    char *text;
    CHECK(asprintf(&text, "%3001d", 1) == 3001);
}

APART void aligned(void) {
    CHECK(use(memalign(256, 3003)));
}

APART void once(void) {
    lose(3004);
    use(NULL);
}

APART void on_thread_exit(void *unused) {
    lose(3005);
    scrub();
    use(unused);
}

APART void *set_key(void *unused) {
    pthread_setspecific(key, &key);
    return unused;
}

APART void at_exit(void) {
    lose(3006);
    scrub();
    use(NULL);
}

APART void on_signal(int number, siginfo_t *info, void *context) {
    lose(3007);
    CHECK(number == info->si_signo && context);
}

APART void map_beyond_4_gib(void) {
    FILE *file = tmpfile();
    off_t offset = 5ll << 30;
    CHECK(pwrite(fileno(file), "x", 1, offset) == 1);
    char *page = mmap(NULL, 1, PROT_READ, MAP_SHARED, fileno(file), offset);
    CHECK(page != MAP_FAILED && *page == 'x' && !munmap(page, 1) && !fclose(file));
}

APART void wait_with_usage(void) {
    int status;
    struct rusage usage = {.ru_maxrss = -1};
    if (!fork())
        _exit(5);
    CHECK(wait3(&status, 0, &usage) > 0 && WEXITSTATUS(status) == 5 && usage.ru_maxrss > 0);
}

int main(void) {
    static pthread_once_t control = PTHREAD_ONCE_INIT;
    CHECK(!prctl(PR_SET_NAME, "libc") && !atexit(at_exit));
    wait_with_usage();
    map_beyond_4_gib();
    formatted();
    aligned();
    CHECK(!pthread_once(&control, once) && !pthread_key_create(&key, on_thread_exit));
    CHECK(!pthread_join(start(set_key, NULL), NULL));
    sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO},
              NULL);
    raise(SIGUSR1);
    CHECK(!pthread_setspecific(key, malloc(3008))); /* only libc holds it */
    scrub();
    return 3;
}
