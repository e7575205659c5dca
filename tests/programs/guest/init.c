/* The guest's first process: makes several recordings, and prints each of their files in hex. */
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define START(...) start((char *[]){__VA_ARGS__, NULL})
#define RECORD(name, ...) \
    (mkdir("/out/" name, 0700), START("/forktail-collect", "--output=/out/" name, __VA_ARGS__))

static pid_t start(char **argv) {
    pid_t pid = fork();
    if (pid == 0)
        _exit(execv(*argv, argv));
    return pid;
}

static void await(pid_t pid) {
    waitpid(pid, NULL, 0);
}

static int print_file(const char *path, const struct stat *status, int type) {
    FILE *file = type == FTW_F && status->st_size ? fopen(path, "r") : NULL;
    if (file) {
        printf("FILE %s ", path + 1);
        for (int byte; (byte = getc(file)) != EOF;)
            printf("%02x", byte);
        putchar('\n');
    }
    return 0;
}

int main(void) {
    mkdir("/proc", 0755);
    mkdir("/out", 0700);
    mount("proc", "/proc", "proc", 0, NULL);
    await(RECORD("heap", "--preload=/forktail-agent.so", "/subject"));
    await(RECORD("cpu", "--cpu", "--frequency=199", "/busy"));
    await(RECORD("ptrace", "--cpu", "--no-perf", "--frequency=500", "/busy", "mix"));
    await(RECORD("traced", "--preload=/forktail-agent.so", "--rule=T*", "--rule=S*", "/traced"));

    char blocked[32];
    snprintf(blocked, sizeof blocked, "--pid=%d", START("/busy", "block"));
    pid_t collector = RECORD("machine", "--cpu", "--frequency=199", "--all");
    while (access("/out/machine/trace/processes", F_OK))
        usleep(10000);
    sleep(1);
    await(START("/busy"));
    kill(collector, SIGINT);
    await(collector);
    await(RECORD("snapshot", "--snapshot", blocked));

    ftw("/out", print_file, 4);
    fflush(stdout);
    return reboot(RB_POWER_OFF);
}
