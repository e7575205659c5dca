/* Does what its arguments say, in order, so that a test can spell out a whole tree:
 *
 *   steps leak 101 fork [ leak 102 exec execv leak 103 ] end _exit
 *
 * A word that starts a child gives it the steps in the brackets, and waits for it. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"
#include "filters.h"

#define IS(text) (!strcmp(word, text))

static char self[4096], *title;
static void *held;

static void perform(char **steps);

static void leak(size_t size) {
    CHECK(memset(malloc(size), 1, size));
}

/* Leaves no copy of the leaked pointer below the stack's top. */
static void scrub(void) {
    char area[8192];
    explicit_bzero(area, sizeof area);
}

/* Unlike stdio, it allocates nothing. */
static void say(const char *text) {
    char line[256];
    CHECK(write(1, line, snprintf(line, sizeof line, "%s\n", text)) > 0);
}

/* Says how the child ended unless it went well, so that stdout shows any harm. */
static void tell(int status) {
    char text[32];
    sprintf(text, WIFEXITED(status) ? "code %d" : "signal %d",
            WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
    if (status)
        say(text);
}

static int in_child(void *steps) {
    perform(steps);
    exit(0);
}

/* The child has its own copy of the memory, so it can run on below this frame. */
static pid_t clone_on_this_stack(char **steps) {
    return clone(in_child, (char *)__builtin_frame_address(0) - 4096, SIGCHLD, steps);
}

/* `argv[0]` is this program, and the rest are the child's steps. */
static void start(const char *word, char **argv) {
    static char line[8192];
    int status = 0;
    pid_t child = 0;
    if (IS("system") || IS("popen")) {
        for (char *end = line; *argv; argv++)
            end += sprintf(end, "'%s' ", *argv);
        tell(IS("system") ? system(line) : pclose(popen(line, "w")));
        return;
    }
    if (IS("spawn"))
        CHECK(!posix_spawn(&child, self, NULL, NULL, argv, environ));
    else if (IS("spawnp"))
        CHECK(!posix_spawnp(&child, self, NULL, NULL, argv, environ));
    else if (IS("spawn-other"))
        CHECK(!posix_spawnp(&child, argv[1], NULL, NULL, argv + 1, environ));
    else if (IS("clone"))
        child = clone_on_this_stack(argv + 1);
    else if (IS("raw-clone"))
        child = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    else if (IS("_Fork"))
        child = _Fork();
    else if (IS("fork") || IS("detach"))
        child = fork();
    else if (IS("vfork") && !(child = vfork()))
        _exit(execv(self, argv));
    CHECK(child >= 0);
    if (!child)
        in_child(argv + 1);
    /* Twice, as supervisors do: a look that leaves the child there, and then the real wait. */
    CHECK(IS("detach") || !waitid(P_PID, child, &(siginfo_t){0}, WEXITED | WNOWAIT));
    CHECK(IS("detach") || waitpid(child, &status, 0) == child);
    tell(status);
}

static void *exec_in_thread(void *argv) {
    CHECK(!execv(self, argv));
    return NULL;
}

/* The list forms take exactly two steps' words. */
static void replace(const char *word, char **argv) {
    char *empty[] = {NULL};
    pthread_t thread;
    if (IS("execv"))
        execv(self, argv);
    else if (IS("execvp"))
        execvp(self, argv);
    else if (IS("execve"))
        execve(self, argv, empty);
    else if (IS("execvpe"))
        execvpe(self, argv, empty);
    else if (IS("execl"))
        execl(self, self, argv[1], argv[2], NULL);
    else if (IS("execlp"))
        execlp(self, self, argv[1], argv[2], NULL);
    else if (IS("execle"))
        execle(self, self, argv[1], argv[2], NULL, empty);
    else if (IS("fexecve"))
        fexecve(open(self, O_RDONLY | O_CLOEXEC), argv, empty);
    else if (IS("execveat"))
        execveat(AT_FDCWD, self, argv, empty, 0);
    else if (IS("syscall"))
        syscall(SYS_execve, self, argv, empty);
    else if (IS("other"))
        execvp(argv[1], argv + 1);
    else if (IS("thread") && !pthread_create(&thread, NULL, exec_in_thread, argv))
        pthread_join(thread, NULL);
    CHECK(!"exec");
}

static void end(const char *word, int number) {
    if (IS("exit"))
        exit(number);
    if (IS("_exit"))
        _exit(number);
    if (IS("quick_exit"))
        quick_exit(number);
    if (IS("exit_group"))
        syscall(SYS_exit_group, number);
    if (IS("exit-thread"))
        syscall(SYS_exit, number);
    CHECK(IS("signal") && !setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}));
    raise(number);
}

static void list(const char *folder) {
    char text[256] = "", *at = text;
    DIR *entries = opendir(folder);
    for (struct dirent *entry; (entry = readdir(entries));)
        if (*entry->d_name != '.' && atoi(entry->d_name) != dirfd(entries))
            at += sprintf(at, " %s", strstr(folder, "task") ? "thread" : entry->d_name);
    closedir(entries);
    say(text + !!*text);
}

static void *idle(void *unused) {
    for (;;)
        pause();
    return unused;
}

static void enter_namespace(const char *word) {
    int kind = IS("net") ? CLONE_NEWNET : IS("pid") ? CLONE_NEWPID : IS("mount") ? CLONE_NEWNS : 0;
    CHECK(!unshare(kind | (geteuid() || !kind ? CLONE_NEWUSER : 0)));
}

static void limit(const char *word, rlim_t value) {
    int resource = IS("-f") ? RLIMIT_FSIZE : IS("-n") ? RLIMIT_NOFILE : RLIMIT_AS;
    CHECK(!setrlimit(resource, &(struct rlimit){value, value}));
}

static void dawdle(void) {
    usleep(15000);
}

static bool without_operand(const char *word) {
    pthread_t thread;
    if (IS("clearenv"))
        clearenv();
    else if (IS("release"))
        free(held), held = NULL;
    else if (IS("daemon"))
        CHECK(!daemon(1, 1));
    else if (IS("late-children"))
        CHECK(!pthread_atfork(NULL, NULL, dawdle));
    else if (IS("setsid"))
        CHECK(setsid() > 0);
    else if (IS("close-each"))
        for (int fd = 0; fd < 1024; fd++)
            close(fd);
    else if (IS("close-range"))
        CHECK(!close_range(0, ~0u, 0));
    else if (IS("thread"))
        CHECK(!pthread_create(&thread, NULL, idle, NULL));
    else if (IS("drop-root"))
        CHECK(!setgid(65534) && !setuid(65534));
    else
        return false;
    return true;
}

static void with_operand(const char *word, char *operand) {
    if (IS("leak"))
        leak(atoi(operand)), scrub();
    else if (IS("hold"))
        held = malloc(atoi(operand));
    else if (IS("say"))
        say(operand);
    else if (IS("list"))
        list(operand);
    else if (IS("create"))
        CHECK(open(operand, O_WRONLY | O_CREAT, 0644) >= 0);
    else if (IS("await"))
        while (access(operand, F_OK))
            usleep(2000);
    else if (IS("bad-exec"))
        CHECK(execlp(operand, operand, NULL) < 0 && (errno == ENOENT || errno == EACCES));
    else if (IS("prctl"))
        CHECK(!prctl(PR_SET_NAME, operand));
    else if (IS("setname"))
        CHECK(!pthread_setname_np(pthread_self(), operand));
    else if (IS("title"))
        strncpy(title, operand, strlen(title));
    else if (IS("chroot"))
        CHECK(!chroot(operand) && !chdir("/"));
    else if (IS("unshare"))
        enter_namespace(operand);
    else if (IS("seccomp"))
        install_filter(operand);
    else
        CHECK(!"a known step");
}

static size_t block_length(char **open) {
    size_t length = 0;
    for (int depth = 1; (depth += !strcmp(open[length + 1], "[") - !strcmp(open[length + 1], "]"));)
        length++;
    return length;
}

static void perform(char **steps) {
    for (const char *word; (word = *steps++);) {
        if (*steps && !strcmp(*steps, "[")) {
            size_t length = block_length(steps);
            char *argv[length + 2];
            memcpy(argv, steps, sizeof argv);
            argv[0] = self;
            argv[length + 1] = NULL;
            start(word, argv);
            steps += length + 2;
        } else if (IS("exec")) {
            word = *steps;
            *steps = self;
            replace(word, steps);
        } else if (IS("end")) {
            end(steps[0], atoi(steps[1]));
            steps += 2;
        } else if (IS("ulimit")) {
            limit(steps[0], atol(steps[1]));
            steps += 2;
        } else if (!without_operand(word)) {
            with_operand(word, *steps++);
        }
    }
}

int main(int argc, char **argv) {
    CHECK(argc && readlink("/proc/self/exe", self, sizeof self - 1) > 0);
    title = argv[0];
    perform(argv + 1);
}
