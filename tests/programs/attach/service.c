/* A service that does what each line of its input says, and answers with a line. It has blocks, and
 * a pointer to free, from before anybody attaches. */
#include <dlfcn.h>
#include <fcntl.h>
#include <forktail.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/sdt.h>

#include "processes/filters.h"
#undef CHECK
#include "heap/common.h"

#define EARLY 64

static void *volatile *early[EARLY], *volatile large_early, *volatile kept[64];
static void (*volatile saved_free)(void *);
static void *(*volatile saved_malloc)(size_t);
static int kept_count, hung_count, ticks;
static char **arguments;

/* Two places, so that two sizes have two sites. */
APART void keep(size_t size) {
    if (size % 2)
        kept[kept_count++] = malloc(size);
    else
        kept[kept_count++] = calloc(1, size);
}

APART void hang_on_early(size_t size) {
    early[hung_count++][2] = malloc(size);
}

APART void hang_on_large(size_t size) {
    ((void **)large_early)[1000] = malloc(size);
}

APART void free_early(size_t size) {
    for (int i = EARLY / 2; i < EARLY; i++) {
        if (i % 2)
            free((void *)early[i]), early[i] = NULL;
        else if (early[i])
            early[i] = realloc((void *)early[i], size);
    }
}

APART void by_pointers(size_t size) {
    saved_free(use(malloc(size)));
    free(use(saved_malloc(size)));
}

APART void in_epoll(size_t size) {
    int ends[2];
    struct epoll_event event = {EPOLLIN, {.ptr = malloc(size)}};
    CHECK(!pipe(ends) && !epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, ends[0], &event));
}

APART void in_mapping(size_t size, int flags, int advice) {
    void **page = mmap(NULL, 1 << 16, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0);
    CHECK(!madvise(page, 1 << 16, advice));
    page[1000] = malloc(size);
}

APART void load_plugin(const char *path) {
    void *plugin = dlopen(path, RTLD_NOW | (strstr(path, "deep") ? RTLD_DEEPBIND : 0));
    CHECK(plugin);
    ((void (*)(void *))dlsym(plugin, "enter"))(NULL);
    dlclose(plugin);
}

APART void spawn(const char *mode, char *size) {
    int pid, status;
    CHECK(!posix_spawn(&pid, "/proc/self/exe", NULL, NULL,
                       (char *[]){*arguments, (char *)mode, size, NULL}, environ));
    CHECK(waitpid(pid, &status, 0) == pid && !status);
}

static void *idle(void *unused) {
    for (;;)
        pause();
    return unused;
}

static void *lose_and_end(void *size) {
    lose((size_t)size);
    scrub();
    return NULL;
}

APART void tick(void) {
    FORKTAIL_EVENT(app, tick, FT_I32(i, ticks));
    STAP_PROBE1(app, probe, ticks);
    ticks++;
}

APART void from_pool(size_t size) {
    static char pool[1 << 16];
    static size_t used = 64;
    FORKTAIL_ALLOC(pool + used, size);
    used += (size + 15) / 16 * 16;
}

static void wait_in_handler(int number) {
    char byte;
    CHECK(number && write(1, "inside\n", 7) == 7 && read(0, &byte, 1) == 1);
}

static int serve(void);

/* The child takes over the conversation, until it is told to quit. */
APART void hand_over(void) {
    int status, pid = fork();
    if (!pid) {
        dprintf(1, "%d\n", getpid());
        scrub();
        exit(serve());
    }
    CHECK(waitpid(pid, &status, 0) == pid && !status);
}

static void obey(const char *word, char *rest) {
    size_t size = atol(rest);
#define ON(name) if (!strcmp(word, name))
    /* clang-format off */
    ON("leak") lose(size);
    ON("leak-large") lose(size);
    ON("keep") keep(size);
    ON("drop") kept[--kept_count] = NULL;
    ON("free") free(kept[--kept_count]), kept[kept_count] = NULL;
    ON("hang") hang_on_early(size);
    ON("hang-large") hang_on_large(size);
    ON("free-early") free_early(size);
    ON("pointers") by_pointers(size);
    ON("epoll") in_epoll(size);
    ON("shared") in_mapping(size, MAP_SHARED, MADV_NORMAL);
    ON("wiped") in_mapping(size, MAP_PRIVATE, MADV_WIPEONFORK);
    ON("unforked") in_mapping(size, MAP_PRIVATE, MADV_DONTFORK);
    ON("plugin") load_plugin(rest);
    ON("spawn") spawn("leak", rest);
    ON("spawn-server") spawn("serve", rest);
    ON("fork") hand_over();
    ON("thread") pthread_join(start(lose_and_end, (void *)size), NULL);
    ON("idlers") while (size--) start(idle, NULL);
    ON("tick") tick();
    ON("pool") from_pool(size);
    ON("filter") install_filter(rest);
    ON("handler") CHECK(!signal(SIGUSR1, wait_in_handler) && !system("kill -USR1 $PPID"));
    ON("bad-dlopen") CHECK(!dlopen("/no/such/library", RTLD_NOW));
    ON("dlerror") CHECK(strstr(dlerror(), "/no/such/library"));
    ON("children") CHECK(waitpid(-1, NULL, WNOHANG | __WALL) < 0 && errno == ECHILD);
    ON("unhooked") CHECK(dlsym(RTLD_DEFAULT, "fork") == (void *)fork && labs((char *)fork - (char *)getpid) < 1 << 20);
    /* clang-format on */
}

static int serve(void) {
    char line[512];
    for (size_t length = 0;; length = 0) {
        errno = EDOM;
        do {
            ssize_t count = read(0, &line[length], 1);
            CHECK(count >= 0 && errno == EDOM);
            if (!count)
                return 0;
        } while (line[length++] != '\n');
        line[length - 1] = 0;
        char *rest = line + strcspn(line, " ");
        rest += *rest ? (*rest = 0, 1) : 0;
        if (!strcmp(line, "quit"))
            return 0;
        obey(line, rest);
        scrub();
        CHECK(write(1, "ok\n", 3) == 3);
    }
}

int main(int argc, char **argv) {
    arguments = argv;
    if (argc > 2 && !strcmp(argv[1], "leak"))
        return lose(atol(argv[2])), scrub(), 0;
    saved_free = free;
    saved_malloc = malloc;
    for (int i = 0; i < EARLY; i++)
        early[i] = calloc(1, 40 + 8 * i);
    large_early = calloc(1, 1 << 20);
    dprintf(1, "%d\n", getpid());
    scrub();
    return serve();
}
