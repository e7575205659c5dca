/* Events from many threads, none of which flushes anything. */
#include <pthread.h>
#include <sched.h>

#include "common.h"

static pthread_t threads[4000];
static pthread_barrier_t barrier;

static void start(int count, void *(*work)(void *)) {
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    pthread_barrier_init(&barrier, NULL, count + 1);
    for (intptr_t i = 0; i < count; i++)
        CHECK(!pthread_create(&threads[i], &small, work, (void *)i));
}

static void join(int count) {
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void *once(void *unused) {
    static int count;
    MARK(tick, __atomic_fetch_add(&count, 1, __ATOMIC_RELAXED));
    return unused;
}

static void brief(void) {
    for (int i = 0; i < 3000; i += 4)
        start(4, once), join(4);
}

static void *pour(void *number) {
    for (int i = 0; i < 250000; i++)
        FORKTAIL_EVENT(app, tick, FT_I32(thread, (intptr_t)number), FT_I32(i, i));
    return NULL;
}

static void flood(void) {
    start(4, pour), join(4);
}

static void *rest(void *unused) {
    FORKTAIL_EVENT(app, idle);
    pthread_barrier_wait(&barrier);
    pause();
    return unused;
}

/* More threads than a buffer of 1M has chunks, and then less than 1M of events. */
static void idle(void) {
    start(40, rest);
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < 40000; i++)
        FORKTAIL_EVENT(app, tick, FT_I32(i, i));
}

/* With no silence in any thread, each would need a file of its own. */
static void *interleave(void *unused) {
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < 200; i++, sched_yield())
        FORKTAIL_EVENT(app, tick, FT_I32(i, i));
    return unused;
}

static void crowd(void) {
    start(299, interleave);
    interleave(NULL);
    join(299);
}

static void *rename_self(void *unused) {
    const char *const names[] = {"first", "second", "caf\xc3\xa9", "cut\xc3"};
    for (int i = 0; i < 4; i++) {
        pthread_setname_np(pthread_self(), names[i]);
        MARK(tick, i);
    }
    return unused;
}

static void names(void) {
    start(1, rename_self), join(1);
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    SCENE(brief) SCENE(flood) SCENE(idle) SCENE(crowd) SCENE(names) return 2;
}
