/* unpacker HOW MS LIBRARY...: unpacks each library in turn to one place, and runs it for MS.
 *
 * With UNWATCHED set, the collector is stopped until this process has ended. With WAITS set, it
 * waits for input once the file is gone. NEEDED names a library to unpack beside the others. */
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>

#include "cpu/work.h"

static void stop_the_collector(void) {
    pid_t collector = getppid();
    int ends[2];
    CHECK(!pipe(ends) && !kill(collector, SIGSTOP));
    if (fork())
        return;
    close(ends[1]);
    _exit(read(ends[0], &(char){0}, 1) || kill(collector, SIGCONT));
}

static void fill(int fd, const char *library) {
    int source = open(library, O_RDONLY);
    CHECK(!ftruncate(fd, 0) && !lseek(fd, 0, SEEK_SET) && sendfile(fd, source, NULL, 1 << 30) > 0);
    close(source);
}

static void *unpack(const char *how, const char *library) {
    static int kept = -1;
    bool is_in_memory = strstr(how, "memfd"), is_in_place = strstr(how, "in-place");
    char path[64] = "./unpacked.so";
    int fd = kept >= 0 ? kept : is_in_memory ? memfd_create("bundle", 0) : creat(path, 0755);
    fill(fd, library);
    if (is_in_memory)
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    if (getenv("NEEDED"))
        fill(creat("libneeded.so", 0755), getenv("NEEDED"));
    if (getenv("FILE_LIMIT")) /* a write beyond it raises a signal */
        CHECK(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){1, 1}));
    void *handle = dlopen(path, RTLD_NOW);
    CHECK(handle);
    unlink("libneeded.so");
    if (is_in_place)
        kept = fd;
    else
        CHECK(!close(fd) && (is_in_memory || !unlink(path)));
    return handle;
}

int main(int argc, char **argv) {
    if (getenv("UNWATCHED"))
        stop_the_collector();
    for (int i = 3; i < argc; i++) {
        void *handle = unpack(argv[1], argv[i]);
        if (getenv("WAITS"))
            await_input();
        ((void (*)(int))dlsym(handle, "enter"))(atoi(argv[2]));
        if (getenv("WAITS"))
            await_input();
        CHECK(!dlclose(handle));
    }
    return 0;
}
