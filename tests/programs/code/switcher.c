/* switcher HOW: runs `entry` on another stack, with what one kind of library puts in place of its
 * return address. With "wrong", it runs on the main stack, where wrong tables lead to a null. */
#include <stdint.h>
#include <sys/mman.h>

#include "cpu/work.h"

#define STACK_BYTES (256 << 10)

void run_on(uintptr_t *top, void (*function)(void));
void with_wrong_tables(void (*function)(void));
void never_called(void);

__asm__(".text\n"
        "run_on: mov %rdi, %rsp; jmp *%rsi\n"
        "with_wrong_tables: .cfi_startproc; push $0; call *%rdi; pop %rax; ret; .cfi_endproc\n"
        ".type with_wrong_tables, @function; .size with_wrong_tables, . - with_wrong_tables\n"
        "never_called: .cfi_startproc; ud2; .cfi_endproc\n");

static void *volatile sink;

KEPT static void body(void) {
    SPIN(60);
    sink = malloc(601);
    sink = NULL;
}

KEPT static void entry(void) {
    body();
    exit(0);
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    if (!strcmp(argv[1], "wrong"))
        with_wrong_tables(entry);
    char *stack = mmap(NULL, STACK_BYTES + 4096, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    CHECK(!mprotect(stack + STACK_BYTES, 4096, PROT_NONE));
    uintptr_t *top = (uintptr_t *)(stack + STACK_BYTES) - 3;
    *top = !strcmp(argv[1], "null")       ? 0
           : !strcmp(argv[1], "dummy")    ? 0xdeaddeaddeaddead
           : !strcmp(argv[1], "function") ? (uintptr_t)never_called
                                          : 0x1234;
    run_on(top, entry);
}
