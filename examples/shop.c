/* A small server with three leaks, each in a different process:
 *
 *   shop ─┬─ fork ─ worker (eight of them)     loses a receipt for each refused order
 *         └─ system ─ sh ─ shop audit ─ fork   loses a list when it starts over
 *
 * The catalogue is never freed either, but stays reachable, so it is not a leak. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

struct entry {
    struct entry *next;
    char text[120];
};

char *catalogue;

static int serve_order(int number) {
    char *receipt = malloc(512);
    snprintf(receipt, 512, "order %d: %s", number, catalogue);
    if (number % 10 == 0)
        return -1;
    free(receipt);
    return 0;
}

static void run_worker(void) {
    prctl(PR_SET_NAME, "worker");
    for (int number = 1; number <= 1000; number++)
        serve_order(number);
    exit(0);
}

static struct entry *read_ledger(void) {
    struct entry *first = NULL;
    for (int line = 0; line < 200; line++) {
        struct entry *entry = calloc(1, sizeof *entry);
        entry->next = first;
        first = entry;
    }
    return first;
}

static int audit(void) {
    static struct entry *ledger;
    if (fork() == 0) {
        ledger = read_ledger();
        ledger = read_ledger();
        _exit(ledger == NULL);
    }
    return wait(NULL) < 0;
}

static void start_audit(const char *program) {
    char *command = malloc(strlen(program) + 16);
    sprintf(command, "'%s' audit", program);
    if (system(command) != 0)
        fputs("the audit failed\n", stderr);
}

int main(int argc, char **argv) {
    if (argc > 1)
        return audit();
    catalogue = calloc(1, 2 << 20);
    for (int i = 0; i < 8; i++)
        if (fork() == 0)
            run_worker();
    start_audit(argv[0]);
    while (wait(NULL) > 0)
        ;
    return 0;
}
