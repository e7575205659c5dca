#include "dial.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "settings.h"

#define LOOKUP_STACK_BYTES (512u << 10)
/* A relay that comes back may do so at another address. */
#define LOOK_AGAIN_NS (10 * SECOND_NS)

/* The thread owns `found` and `error` until it sets `is_done`. */
static struct {
    bool is_running, is_done;
    struct addrinfo *found;
    int error;
} lookup;

static struct addrinfo *addresses, *latest, *next;
static uint64_t looked_up_at;

static int find(int flags) {
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV | flags};
    return lookup.error = getaddrinfo(sending.host, sending.port, &hints, &lookup.found);
}

static void *look_up(void *unused) {
    find(0);
    STORE(lookup.is_done, true);
    return unused;
}

static void start_lookup(void) {
    lookup.is_running = true;
    if ((lookup.is_done = !find(AI_NUMERICHOST)))
        return;
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, LOOKUP_STACK_BYTES);
    if (pthread_create(&thread, &attributes, look_up, NULL)) {
        lookup.error = EAI_MEMORY;
        lookup.is_done = true;
    }
    pthread_attr_destroy(&attributes);
}

/* The old addresses serve while a lookup runs, and if it fails. */
static void begin_round(void) {
    if (!lookup.is_running && (!addresses || now_ns() - looked_up_at >= LOOK_AGAIN_NS))
        start_lookup();
    if (lookup.is_running && LOAD(lookup.is_done)) {
        lookup.is_running = false;
        looked_up_at = now_ns();
        if (!lookup.error && addresses)
            freeaddrinfo(addresses);
        if (!lookup.error)
            addresses = lookup.found;
    }
    next = addresses;
}

enum dialled dial(int *fd, const char **cause) {
    if (!next)
        begin_round();
    if (!next && lookup.is_running)
        return DIAL_LOOKING_UP;
    if (!next) {
        *cause = gai_strerror(lookup.error);
        return DIAL_FAILED;
    }
    latest = next;
    next = latest->ai_next;
    int opened = socket(latest->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (opened >= 0 &&
        (!connect(opened, latest->ai_addr, latest->ai_addrlen) || errno == EINPROGRESS)) {
        setsockopt(*fd = opened, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        return DIAL_CONNECTING;
    }
    *cause = strerror(errno);
    if (opened >= 0)
        close(opened);
    return DIAL_FAILED;
}

bool dial_has_more(void) {
    return next;
}

void dial_succeeded(void) {
    next = latest;
}
