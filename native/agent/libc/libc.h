/* What differs between glibc and musl. An agent is built for one of them, and only that one's file
 * has any contents. All are safe anywhere, but for libc_watch_forks, which is for the start. */
#pragma once

#include <link.h>

#include "compiler.h"

#ifdef __GLIBC__
#define LIBC_IS_MUSL 0
#define LIBC_MARK "gnu_get_libc_version" /* a name that only libc defines */
#else
#define LIBC_IS_MUSL 1
#define LIBC_MARK "_dl_debug_addr"
#endif

/* The loader's list of objects. */
const struct r_debug *libc_loader_state(void);

/* Where the kernel put argc, or NULL if that can no longer be told. */
uintptr_t *libc_first_stack_word(void);

void libc_watch_forks(void (*before)(void), void (*in_parent)(void), void (*in_child)(void));
