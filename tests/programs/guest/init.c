/* The guest's first process: records /subject, and prints each file of the recording in hex. */
#include <ftw.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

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
    mkdir("/recording", 0700);
    mount("proc", "/proc", "proc", 0, NULL);
    if (fork() == 0)
        _exit(execl("/forktail-collect", "forktail-collect", "--output=/recording",
                    "--preload=/forktail-agent.so", "/subject", NULL));
    wait(NULL);
    ftw("/recording", print_file, 4);
    fflush(stdout);
    return reboot(RB_POWER_OFF);
}
