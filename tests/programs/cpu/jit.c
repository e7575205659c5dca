/* jit named|nameless|stale|frameless: main calls generated code, which calls back and then loops.
 */
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/time.h>

#include "work.h"

/* push %rbp; mov %rsp,%rbp; call *%rdi; mov $100000,%ecx; 1: dec %ecx; jnz 1b; pop %rbp; ret */
static const char with_frame[] =
    "\x55\x48\x89\xe5\xff\xd7\xb9\xa0\x86\x01\0\xff\xc9\x75\xfc\x5d\xc3";
/* The same, but with xor %rbp,%rbp in place of the mov. */
static const char frameless[] =
    "\x55\x48\x31\xed\xff\xd7\xb9\xa0\x86\x01\0\xff\xc9\x75\xfc\x5d\xc3";

KEPT static void called_back(void) {
    for (int i = 0; i < 100000; i++)
        STAY();
}

static volatile sig_atomic_t is_over;

static void on_timer(int number) {
    is_over = number;
}

/* It does not read its CPU time. On a shared core that call is where it would lose the CPU, and so
 * where ptrace would find it. */
KEPT static void enter(void (*code)(void (*)(void))) {
    signal(SIGPROF, on_timer);
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_usec = 150000}, NULL);
    while (!is_over)
        code(called_back);
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, strcmp(argv[1], "frameless") ? with_frame : frameless, sizeof with_frame);
    SPIN(30); /* so that a sampler has seen the mappings before they change */
    CHECK(!mprotect(code, 4096, PROT_READ | PROT_EXEC));
    enter((void (*)(void (*)(void)))code);

    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    if (strcmp(argv[1], "named") && strcmp(argv[1], "stale"))
        return 0;
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);
    dprintf(fd, "%lx 40 replaced\nnonsense\n%lx 20 my generated code\n12", (long)code, (long)code);
    if (!strcmp(argv[1], "stale"))
        futimens(fd, (struct timespec[]){{1000, 0}, {1000, 0}});
    return 0;
}
