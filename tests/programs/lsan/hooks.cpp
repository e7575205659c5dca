// LeakSanitizer's hooks, in the form that a macro chooses.
#ifdef OPTIONS
extern "C" const char *__lsan_default_options() {
    return OPTIONS;
}
#endif

#ifdef RULES
extern "C" const char *__lsan_default_suppressions() {
    return RULES;
}
#endif

#ifdef MEDDLES
#include <cstdio>
#include <cstdlib>
#include <fcntl.h>
#include <pthread.h>
#include <string>
#include <sys/mman.h>
#include <unistd.h>

static int fd = open("shared", O_RDWR);
static char *map_shared() {
    return static_cast<char *>(mmap(nullptr, 1, PROT_WRITE, MAP_SHARED, fd, 0));
}
static char *shared = map_shared();

extern "C" const char *__lsan_default_suppressions() {
    puts("called");
    fflush(stdout);
    close(creat("created", 0600));
    static std::string rules = std::string(100000, '\n') + "leak:^kno";
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, [] {});
    if (getenv("MAP"))
        *map_shared() = 'x';
    if (getenv("WRITE"))
        *shared = 'x';
    for (volatile bool spins = getenv("SPIN"); spins;)
        ;
    return (rules += "wn$").c_str();
}
#endif
