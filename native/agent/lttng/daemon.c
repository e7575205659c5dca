#include "daemon.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/sys.h"
#include "base/text.h"
#include "elf/rebind.h"

/* A tracer such as strace stops a healthy daemon too, but only for moments. */
#define LOOKS_AT_A_TRACED_DAEMON 20
#define BETWEEN_LOOKS_US 5000

static void *real_connect;

static const char *read_start(const char *path, char *bytes, size_t size) {
    int fd = sys_open(path);
    long length = fd < 0 ? 0 : SYS(read, fd, bytes, size - 1);
    bytes[MAX(length, 0)] = 0;
    if (fd >= 0)
        SYS(close, fd);
    return bytes;
}

/* The number may be stale or of another pid namespace, so the name must fit too. */
static char state_of_daemon(uint64_t pid) {
    char bytes[64];
    struct text path = {bytes, sizeof bytes, 0};
    text_add(&path, "/proc/");
    text_add_number(&path, pid);
    text_add(&path, "/stat");
    const char *line = read_start(bytes, bytes, sizeof bytes);
    text_number(&line, 10);
    const char *state = text_after(line, " (lttng-sessiond) ");
    return state ? *state : 0;
}

/* Its pid is in a file beside its socket. Asking the socket would fill its queue. */
static bool is_stopped(const char *socket) {
    char bytes[sizeof(struct sockaddr_un) + 32];
    struct text path = {bytes, sizeof bytes, 0};
    text_add(&path, socket);
    path.length = text_basename(bytes) - bytes;
    text_add(&path, "lttng-sessiond.pid");
    const char *digits = read_start(bytes, bytes, sizeof bytes);
    uint64_t pid = text_number(&digits, 10);
    char state = pid ? state_of_daemon(pid) : 0;
    for (int looks = 1; state == 't' && looks < LOOKS_AT_A_TRACED_DAEMON; looks++) {
        sys_sleep_us(BETWEEN_LOOKS_US);
        state = state_of_daemon(pid);
    }
    return state == 'T' || state == 't';
}

static int connect_unless_stopped(int fd, const struct sockaddr_un *address, socklen_t size) {
    if (address->sun_family == AF_UNIX && is_stopped(address->sun_path)) {
        errno = ECONNREFUSED;
        return -1;
    }
    return ((__typeof__(&connect_unless_stopped))real_connect)(fd, address, size);
}

/* A user who has chosen how long to wait gets that wait. */
void daemon_hook(const struct libraries *libraries) {
    if (!NEXT(getenv)("LTTNG_UST_REGISTER_TIMEOUT"))
        rebind_import(libraries->main, "connect", connect_unless_stopped, &real_connect);
}
