#include "departed.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "output/trace.h"

#define PATIENCE_NS SECOND_NS
/* So many are waited for without end. Each costs a descriptor, and a call at every poll. */
#define MOST_ZOMBIES 64

/* `struct pidfd_info` of linux/pidfd.h, which older headers lack. */
struct process_info {
    uint64_t mask;
    uint64_t cgroup;
    uint32_t ids[11];
    int32_t status;
};
#define GET_INFO _IOWR(0xff, 11, struct process_info)
#define INFO_EXIT 8

static struct departed {
    pid_t pid;
    int fd;
    uint64_t at, gone_at;
} *list;
static size_t count, capacity;

void departed_add(pid_t pid, int pidfd) {
    RESERVE(list, capacity, count + 1);
    list[count++] = (struct departed){pid, pidfd, .at = now_ns()};
}

/* The status comes when its parent reaps it. At that very moment, the answer may be ESRCH. */
static bool is_worth_waiting_for(struct departed *departed, int error, size_t *zombies) {
    uint64_t now = now_ns();
    if (error && !departed->gone_at)
        departed->gone_at = now;
    if (error)
        return error == ESRCH && now - departed->gone_at < PATIENCE_NS;
    return now - departed->at < PATIENCE_NS || ++*zombies <= MOST_ZOMBIES;
}

void departed_poll(bool last_call) {
    for (size_t i = count, zombies = 0; i--;) {
        struct process_info info = {.mask = INFO_EXIT};
        bool answered = ioctl(list[i].fd, GET_INFO, &info) == 0;
        if (answered && info.mask & INFO_EXIT)
            send_status(list[i].at, 0, list[i].pid, info.status);
        else if (!last_call && is_worth_waiting_for(&list[i], answered ? 0 : errno, &zombies))
            continue;
        close(list[i].fd);
        list[i] = list[--count];
    }
}
