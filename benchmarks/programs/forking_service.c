/* Until its input ends: allocates, fires tracepoints, and starts one short process after another.
 */
#include <forktail.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define SLOTS 4096

static void *volatile slots[SLOTS];

int main(void) {
    printf("%d %d\n", getpid(), getppid());
    fflush(stdout);
    unsigned children = 0;
    for (unsigned turn = 0; !poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 1); children++) {
        for (int i = 0; i < 200; i++, turn++) {
            free(slots[turn % SLOTS]);
            slots[turn % SLOTS] = malloc(16 + turn % 512);
            FORKTAIL_EVENT(soak, turn, FT_U32(turn, turn));
        }
        pid_t child = fork();
        if (!child) {
            execl("/bin/true", "true", NULL);
            _exit(1);
        }
        waitpid(child, NULL, 0);
    }
    printf("%u\n", children);
    return 0;
}
