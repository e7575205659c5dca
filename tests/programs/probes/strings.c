/* Gives a USDT probe good and bad strings, in a register or in memory as the compiler likes. */
#include <string.h>
#include <sys/mman.h>
#include <sys/sdt.h>
#include <unistd.h>

__attribute__((noinline)) static void fire(int number, const char *text) {
    DTRACE_PROBE3(shop, open, number, text, text);
}

int main(void) {
    static char lengthy[9000];
    long page = sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED || munmap(pages + page, page))
        return 1;
    memset(lengthy, 'x', sizeof lengthy - 1);
    fire(0, "/etc/motd\0hunter2");
    fire(1, NULL);
    fire(2, pages + page);
    fire(3, strcpy(pages + page - 12, "at the edge"));
    fire(4, lengthy);
    fire(5, lengthy + sizeof lengthy - 512);
    fire(6, "caf\xc3\xa9 \xff");
    fire(7, "\0 follows");
    const char *a = lengthy;
    DTRACE_PROBE12(shop, many, a, a, a, a, a, a, a, a, a, a, a, a);
}
