/* Does what each line of its input says, and answers "ok". It ends with 99 if a borrowed or stopped
 * thread comes back with a broken wait, or with other values in its registers. */
#include <sys/epoll.h>

#include "heap/common.h"

static void *volatile kept[8], *volatile *early;
static int kept_count;

APART void keep(size_t size) {
    kept[kept_count++] = size % 2 ? use(malloc(size)) : calloc(1, size);
}

APART void hang_on_early(size_t size) {
    early[2] = malloc(size);
}

APART void *lose_and_end(void *size) {
    lose((size_t)size);
    scrub();
    return NULL;
}

APART void *idle(void *unused) {
    CHECK(epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, -1) > 0);
    return unused;
}

APART void *count(void *unused) {
    double twice = 0;
    for (uint64_t once = 1;; once++) {
        twice += 2;
        __asm__ volatile("" : "+r"(once));
        CHECK(twice == 2.0 * once);
        if (once % 1000 == 0)
            usleep(1000);
    }
    return unused;
}

APART void obey(const char *word, size_t size) {
#define ON(name) if (!strcmp(word, name))
    /* clang-format off */
    ON("leak") lose(size);
    ON("keep") keep(size);
    ON("drop") kept[--kept_count] = NULL;
    ON("hang") hang_on_early(size);
    ON("thread") pthread_join(start(lose_and_end, (void *)size), NULL);
    ON("threads") start(idle, NULL), start(count, NULL);
    ON("children") CHECK(waitpid(-1, NULL, WNOHANG | __WALL) < 0 && errno == ECHILD);
    /* clang-format on */
}

int main(void) {
    char line[64];
    early = calloc(1, 64);
    dprintf(1, "%d\n", getpid());
    for (ssize_t size; errno = EDOM, (size = read(0, line, sizeof line - 1));) {
        CHECK(size > 0 && errno == EDOM);
        line[size] = 0;
        size_t end = strcspn(line, " \n");
        line[end] = 0;
        obey(line, atol(line + end + 1));
        scrub();
        CHECK(write(1, "ok\n", 3) == 3);
    }
    return 0;
}
