/* Has something for every view. With -DLATER it is another build, whose cache is larger and whose
 * workers leak more. */
#include <forktail.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef LATER
enum { CACHE = 300000, RECEIPTS = 5 };
/* Moves every address and every line. */
void padding(void) {
    __asm__(".fill 4096, 1, 0");
}
#line 200
#else
enum { CACHE = 200000, RECEIPTS = 3 };
#endif

void *cache, *volatile last;

static void crunch(void) {
    FORKTAIL_SPAN(app, crunch, FT_I32(job, -7));
    for (clock_t end = clock() + CLOCKS_PER_SEC / 20; clock() < end;)
        for (volatile int i = 0; i < 20000; i++)
            ;
}

static void fill_cache(void) {
    cache = malloc(CACHE);
}

static void lose_receipts(void) {
    for (int i = 0; i < RECEIPTS; i++)
        last = malloc(1000);
    last = malloc(0);
    last = NULL;
}

static void churn(void) {
    for (int i = 0; i < 100; i++)
        free(last = malloc(700));
    last = NULL;
}

int main(void) {
    fill_cache();
    churn();
    for (int i = 0; i < 2; i++) {
        if (fork() == 0) {
            prctl(PR_SET_NAME, "worker");
            lose_receipts();
            crunch();
            FORKTAIL_EVENT(app, done, FT_I32(worker, i), FT_U64(big, -1), FT_STR(path, "/a"));
            _exit(0);
        }
        wait(NULL);
        FORKTAIL_COUNTER(app, served, i + 1);
    }
    return 0;
}
