// Locks the library that it is linked to, allocates through it, and says whether the lock holds.
#include <fcntl.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

void enter(int ms);

int main(int argc, char **argv) {
    struct flock lock = {.l_type = F_RDLCK};
    int fd = open(argv[argc - 1], O_RDONLY);
    if (fcntl(fd, F_SETLK, &lock))
        return 1;
    enter(0);
    if (fork())
        return wait(NULL) < 0;
    lock.l_type = F_WRLCK;
    fcntl(fd, F_GETLK, &lock);
    puts(lock.l_type == F_UNLCK ? "gone" : "held");
}
