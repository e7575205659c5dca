/* `forktail control` for a machine without Python: ask FOLDER REQUEST COLLECTOR. While that process
 * lives, it waits for it to listen. It prints each answer on a line. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

int main(int argc, char **argv) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    if (argc != 4)
        return 2;
    snprintf(address.sun_path, sizeof address.sun_path, "%s/control", argv[1]);
    while (connect(fd, (struct sockaddr *)&address, sizeof address) && !kill(atoi(argv[3]), 0))
        usleep(50000);
    send(fd, argv[2], strlen(argv[2]), MSG_NOSIGNAL);
    char answer[1024];
    for (int size; (size = recv(fd, answer, sizeof answer, 0)) > 0;)
        printf("%.*s\n", size, answer);
    return 0;
}
