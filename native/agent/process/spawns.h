/* posix_spawn and its kin, which start a child and exec inside libc. */
#pragma once

/* Hooks those that only some releases of glibc have. Call at the start, with no other thread. */
void spawns_init(void);
