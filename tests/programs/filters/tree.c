/* Fires a span and an event for each of ten numbers: itself, in a thread that is renamed halfway,
 * in that thread's signal handler, and in a child. */
#include <forktail.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void fire(const char *who) {
    for (int i = 0; i < 10; i++) {
        FORKTAIL_SPAN(app, work, FT_I32(i, i), FT_STR(who, who));
        FORKTAIL_EVENT(app, tick, FT_I32(i, i), FT_STR(who, who));
        FORKTAIL_EVENT(app, place, FT_I32(i, i), FT_STR(who, who));
        FORKTAIL_EVENT(app, name, FT_I32(i, i), FT_STR(who, who));
    }
}

static void on_signal(int number) {
    (void)number;
    fire("handler");
}

static void *run(void *unused) {
    fire("thread");
    pthread_setname_np(pthread_self(), "worker-1");
    raise(SIGUSR1);
    return unused;
}

int main(void) {
    pthread_t thread;
    signal(SIGUSR1, on_signal);
    fire("main");
    FORKTAIL_EVENT(app, done);
    free(malloc(77777));
    if (pthread_create(&thread, NULL, run, NULL) || pthread_join(thread, NULL))
        return 1;
    if (fork())
        return wait(NULL) < 0;
    fire("child");
}
