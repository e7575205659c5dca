#include "requests.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/recording_folder.h"
#include "link.h"
#include "spool.h"

static struct request {
    struct watch watch; /* `ready` is NULL in a free one */
    uint64_t number;
} requests[8];

/* An empty one says that there will be none. */
static void answer(uint64_t number, const char *text, size_t size) {
    uint8_t fields[8], *at = fields;
    wire_put(&at, number, 8);
    spool_add(FRAME_ANSWER, (struct payload){fields, at - fields, text, size}, 0);
}

static void conclude(struct request *request) {
    char text[1024];
    ssize_t size = recv(request->watch.fd, text, sizeof text, MSG_DONTWAIT);
    answer(request->number, text, MAX(size, 0));
    close(request->watch.fd);
    request->watch.ready = NULL;
}

static void on_answer(struct watch *watch, uint32_t events) {
    (void)events;
    conclude((struct request *)watch);
    link_advance();
}

void requests_pass_on(uint64_t number, const uint8_t *text, size_t size) {
    struct request *request = requests;
    while (request < requests + COUNT_OF(requests) && request->watch.ready)
        request++;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/control", recording_fd);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (request < requests + COUNT_OF(requests) &&
        !connect(fd, (struct sockaddr *)&address, sizeof address) &&
        send(fd, text, size, MSG_NOSIGNAL) > 0) {
        *request = (struct request){{fd, on_answer}, number};
        loop_watch(&request->watch);
        return;
    }
    close(fd);
    if (!spool.is_closed)
        answer(number, NULL, 0);
}

void requests_finish(void) {
    for (struct request *request = requests; request < requests + COUNT_OF(requests); request++)
        if (request->watch.ready)
            conclude(request);
}
