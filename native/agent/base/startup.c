#include "startup.h"

#include "arch.h"
#include "libc/libc.h"
#include "sys.h"

struct startup startup;

static void note(uintptr_t type, uintptr_t value) {
    /* clang-format off */
    switch (type) {
    case AT_PAGESZ: page_size = value; break;
    case AT_EXECFN: startup.exec_path = value ? (const char *)value : ""; break;
    case AT_PHDR: startup.headers = (const void *)value; break;
    case AT_PHNUM: startup.header_count = value; break;
    case AT_BASE: startup.loader_base = value; break;
    case AT_SYSINFO_EHDR: startup.vdso = value; break;
    case AT_HWCAP: startup.hardware = value; break;
    }
    /* clang-format on */
}

static int note_headers(struct dl_phdr_info *first, size_t size, void *unused) {
    (void)size, (void)unused;
    startup.headers = first->dlpi_phdr;
    startup.header_count = first->dlpi_phnum;
    return 1;
}

void startup_init(unsigned long (*ask)(unsigned long type)) {
    uintptr_t *stack = libc_first_stack_word();
    startup.stack_top = (uintptr_t)(stack + 1);
    startup.exec_path = "";
    for (uintptr_t type = 1; ask && type <= AT_SYSINFO_EHDR; type++)
        note(type, ask(type));
    if (ask || !stack)
        return;
    startup.main_thread = arch_thread_pointer();
    startup.argv = (char **)stack + 1;
    startup.envp = startup.argv + stack[0] + 1;

    char **end = startup.envp;
    while (*end)
        end++;
    while (!*end) /* each variable that the loader removed left a null */
        end++;
    for (const ElfW(auxv_t) *entry = (void *)end; entry->a_type != AT_NULL; entry++)
        note(entry->a_type, entry->a_un.a_val);
    /* Run as a command, musl's loader leaves its own headers there. It takes no lock for the first.
     */
    if (LIBC_IS_MUSL && !startup.loader_base)
        dl_iterate_phdr(note_headers, NULL);
}
