/* The agent's private memory. It never comes from the program's allocator, is never unmapped, and
 * a fork child inherits it. Lock-free: safe in a signal handler, after fork and under threads. */
#pragma once

#include "compiler.h"

struct arena_chunk {
    struct arena_chunk *next;
    size_t size;
    size_t low;  /* bytes taken from the start: small things, packed to touch few pages */
    size_t high; /* bytes taken from the end: tables of whole pages, touched only where used */
};

/* Newest first. The leak scan must not take them for the program's memory. */
extern struct arena_chunk *arena_chunks;

/* Zeroed, and aligned to a cache line. NULL when the system or our share of a limit has run out. */
void *arena_take(size_t size);

/* The same for a table of which nearly every page will be used. Once there are many, they get huge
 * pages, which cost a lookup less, and a fork next to nothing. */
void *arena_take_dense(size_t size);

/* Gives an outgrown table's pages back. It stays readable, as zeros. */
void arena_discard(void *table, size_t size);

/* Zeroes a table that arena_take gave, and gives its pages back. */
void arena_clear(void *table, size_t size);

/* Zeroed pages outside the arena, or NULL. */
void *arena_map(size_t size);
