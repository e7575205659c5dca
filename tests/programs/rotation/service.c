/* Works without a pause, so that every boundary between chunks falls amid allocations and events,
 * and does what each line of its input says. At its end it prints how many rounds it made. */
#include <forktail.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static atomic_bool is_over;
static unsigned rounds;
static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static void *volatile kept, *volatile passing;

static void spin(void) {
    for (volatile int i = 0; i < 20000; i++)
        ;
}

static void *work(void *unused) {
    for (; !is_over; rounds++) {
        void *volatile block = malloc(3003);
        FORKTAIL_EVENT(app, tick, FT_U32(i, rounds));
        spin();
        free(block);
        usleep(200);
    }
    return unused;
}

static void keep(void) {
    kept = malloc(1001);
}

static void hold(void) {
    passing = malloc(2002);
}

static void rare(void) {
    void *volatile block = malloc(404);
    free(block);
}

static void lose(void) {
    void *volatile block = malloc(5005);
    block = NULL;
    (void)block;
}

static void overrun(void) {
    char *volatile block = malloc(10);
    block[10] = 1;
    free(block);
}

static void *wait_for_gate(void *unused) {
    pthread_mutex_lock(&gate);
    return unused;
}

static void block(void) {
    pthread_t waiter;
    pthread_mutex_lock(&gate);
    pthread_create(&waiter, NULL, wait_for_gate, NULL);
}

static void spawn(void) {
    pid_t child = fork();
    if (!child) {
        execl("/bin/true", "true", "brief", NULL);
        _exit(1);
    }
    waitpid(child, NULL, 0);
}

int main(void) {
    pthread_t worker;
    pthread_create(&worker, NULL, work, NULL);
    static const struct {
        const char *line;
        void (*act)(void);
    } orders[] = {{"keep\n", keep},       {"hold\n", hold},   {"rare\n", rare},  {"lose\n", lose},
                  {"overrun\n", overrun}, {"block\n", block}, {"spawn\n", spawn}};
    for (char line[32]; fgets(line, sizeof line, stdin);) {
        for (size_t i = 0; i < sizeof orders / sizeof *orders; i++)
            if (!strcmp(line, orders[i].line))
                orders[i].act();
        if (!strcmp(line, "release\n"))
            free(passing);
        printf("%d\n", getpid());
        fflush(stdout);
    }
    is_over = 1;
    pthread_join(worker, NULL);
    printf("%u\n", rounds);
    return 7;
}
