/* A small server whose four workers take orders such as "tea=3". One kind of order crashes the
 * worker that gets it. The parent does not look at how its workers end, and exits with 0. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *const orders[][3] = {
    {"tea=3", "rice=1", "salt=2"},
    {"oil=1", "flour", "tea=1"},
    {"rice=4", "salt=1", "oil=2"},
    {"tea=2", "oil=5", "sugar"},
};

static int take_order(const char *order) {
    char *item = strdup(order);
    char *sign = strchr(item, '=');
    *sign = 0;
    int amount = atoi(sign + 1);
    free(item);
    return amount;
}

static void run_worker(int number) {
    prctl(PR_SET_NAME, "worker");
    int total = 0;
    for (int i = 0; i < 3; i++)
        total += take_order(orders[number][i]);
    exit(total == 0);
}

int main(void) {
    for (int number = 0; number < 4; number++)
        if (fork() == 0)
            run_worker(number);
    while (wait(NULL) > 0)
        ;
    puts("closed for the day");
    return 0;
}
