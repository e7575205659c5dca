/* burst COUNT fork|exec [USER]: starts children that wait for each other, then all at once lose 64
 * bytes, and wait for each other again before they exit. With `exec` each first runs this program
 * anew, and with USER, it first becomes that user. They exit once the parent's input has ended. */
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

enum { LOSE = 10, HAVE_LOST = 12, LEAVE = 14 }; /* the reading ends of pipes */

static void await(int fd) {
    CHECK(read(fd, &(char){0}, 1) == 0);
}

static void lose(void) {
    CHECK(memset(malloc(64), 1, 64));
}

static void scrub(void) {
    char area[8192];
    explicit_bzero(area, sizeof area);
}

static _Noreturn void be_child(void) {
    lose();
    scrub();
    close(HAVE_LOST + 1);
    await(LEAVE);
    exit(0);
}

int main(int argc, char **argv) {
    if (argc == 1)
        be_child();
    for (int fd = LOSE, ends[2]; fd <= LEAVE; fd += 2)
        CHECK(!pipe(ends) && dup2(ends[0], fd) > 0 && dup2(ends[1], fd + 1) > 0 &&
              !close(ends[0]) && !close(ends[1]));
    for (int left = atoi(argv[1]); left--;) {
        pid_t child = fork();
        CHECK(child >= 0);
        if (child)
            continue;
        close(LOSE + 1);
        close(LEAVE + 1);
        CHECK(argc < 4 || !setuid(atoi(argv[3])));
        await(LOSE);
        CHECK(strcmp(argv[2], "exec") || !execl(argv[0], argv[0], NULL));
        be_child();
    }
    close(HAVE_LOST + 1);
    close(LOSE + 1);
    await(HAVE_LOST);
    CHECK(write(1, "lost\n", 5) == 5);
    await(0);
    close(LEAVE + 1);
    for (int status; wait(&status) > 0;)
        CHECK(!status);
    return 0;
}
