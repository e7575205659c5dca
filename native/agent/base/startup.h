/* What the kernel and the loader gave the process. Filled once, before any other thread exists. */
#pragma once

#include <link.h>

#include "compiler.h"

extern struct startup {
    char **argv; /* the program may overwrite the strings later */
    char **envp;
    const char *exec_path;
    const ElfW(Phdr) * headers; /* the executable's */
    size_t header_count;
    uintptr_t loader_base; /* 0 if the loader was run as a command */
    uintptr_t hardware;
    uintptr_t vdso; /* its ELF header, or 0 */
    uintptr_t stack_top;
    uintptr_t main_thread; /* its thread pointer */
} startup;

/* A running program may have changed its first stack frame, so there `ask` is getauxval, and the
 * arguments, the environment and the main thread are left unknown. Otherwise it is NULL. */
void startup_init(unsigned long (*ask)(unsigned long type));
