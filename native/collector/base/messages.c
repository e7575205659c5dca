#include "messages.h"

#include <string.h>
#include <sys/socket.h>

#include "compiler.h"

ssize_t receive_with_descriptors(int connection, void *bytes, size_t size, int fds[2]) {
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(2 * sizeof *fds)];
    } control;
    struct iovec part = {bytes, size};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1, .msg_control = &control};
    /* The kernel looks for a message and then for a hang-up, so it reports the end if both come in
     * between. Only a second end is true. */
    ssize_t done = 0;
    for (int reads = 0; reads < 2 && !done; reads++) {
        message.msg_controllen = sizeof control;
        done = recvmsg(connection, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    }
    fds[0] = fds[1] = -1;
    struct cmsghdr *rights = done < 0 ? NULL : CMSG_FIRSTHDR(&message);
    if (rights && rights->cmsg_level == SOL_SOCKET && rights->cmsg_type == SCM_RIGHTS)
        memcpy(fds, CMSG_DATA(rights), MIN(2 * sizeof *fds, rights->cmsg_len - CMSG_LEN(0)));
    return done;
}
