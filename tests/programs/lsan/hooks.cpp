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
#include <string>
#include <sys/mman.h>
#include <unistd.h>

static char *shared = [] {
    int fd = open("shared", O_RDWR);
    return static_cast<char *>(mmap(nullptr, 1, PROT_WRITE, MAP_SHARED, fd, 0));
}();

extern "C" const char *__lsan_default_suppressions() {
    puts("called");
    fflush(stdout);
    close(creat("created", 0600));
    static std::string rules = std::string(100000, '\n') + "leak:^kno";
    if (getenv("WRITE"))
        *shared = 'x';
    for (volatile bool spins = getenv("SPIN"); spins;)
        ;
    return (rules += "wn$").c_str();
}
#endif
