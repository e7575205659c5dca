/* `forktail control` for a machine without Python: ask FOLDER REQUEST. It waits for the collector to
 * listen, and prints each answer on a line. */
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

int main(int argc, char **argv) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    snprintf(address.sun_path, sizeof address.sun_path, "%s/control", argv[argc - 2]);
    for (int tries = 200; tries && connect(fd, (struct sockaddr *)&address, sizeof address); tries--)
        usleep(50000);
    send(fd, argv[argc - 1], strlen(argv[argc - 1]), MSG_NOSIGNAL);
    char answer[1024];
    for (int size; (size = recv(fd, answer, sizeof answer, 0)) > 0;)
        printf("%.*s\n", size, answer);
    return 0;
}
