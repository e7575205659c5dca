/* Loaded ELF objects, read straight from memory: dlsym and dl_iterate_phdr take locks and may call
 * the program's malloc. Safe in a signal handler, after fork and under threads, for an object that
 * cannot be unloaded meanwhile. */
#pragma once

#include "libc/libc.h"

struct range {
    uintptr_t begin;
    uintptr_t end;
};

ALWAYS_INLINE bool range_has(struct range range, uintptr_t address) {
    return address - range.begin < range.end - range.begin;
}

struct object_headers {
    const ElfW(Phdr) * first;
    size_t count; /* 0 if they cannot be found */
};

/* Call at the start, before any other thread exists or with the loader's lock. Fills `startup`. */
void objects_init(void);

/* Whether the agent was loaded into a running process, and so comes before nothing. */
extern bool agent_came_late;

/* The objects that were there at the start, in search order. The first is the executable. An agent
 * that came late is sure of only those up to libc and the loader. */
const struct link_map *object_first(void);
const struct link_map *object_next(const struct link_map *object);
const struct link_map *object_agent(void);

/* The object, loaded at any time, that holds a code address which is in use. */
const struct link_map *object_at(uintptr_t address);
/* The same for an address in any of its segments, such as the end of .bss. */
const struct link_map *object_with_data_at(uintptr_t address);

struct object_headers object_headers(const struct link_map *object);
const ElfW(Phdr) * object_segment_at(const struct link_map *object, uintptr_t address);
struct range object_range(const struct link_map *object);

/* Whether the loader made that page read-only, once it had relocated it. */
bool object_seals(const struct link_map *object, uintptr_t address);

/* A dynamic tag's value as it stands, or as an address; 0 if absent. */
uintptr_t object_value(const struct link_map *object, long tag);
void *object_table(const struct link_map *object, long tag);

struct definition {
    const struct link_map *object; /* NULL if there is none */
    ElfW(Sym) * symbol;
};

/* The default version of `name`, if `object` defines it. */
ElfW(Sym) * object_lookup(const struct link_map *object, const char *name);

/* How many dynamic symbols it has, if any is a definition. */
size_t object_symbol_count(const struct link_map *object);

/* The symbol by which `object` takes `name` from another, or NULL. */
const ElfW(Sym) * object_imports(const struct link_map *object, const char *name);

/* Whether any object that is loaded now does. Call with the other threads stopped. */
bool object_any_imports(const char *name);

/* The definition in the executable, or in a preload that comes before the agent. */
struct definition definition_before_agent(const char *name);

/* The definition that the program would get without the agent, leaving aside the executable,
 * unless that is libc. It is of the version that the program asks for. */
struct definition definition_after_agent(const char *name);
void *definition_address(struct definition definition);

/* The function that a hook forwards to. */
void *next_function(void **cache, const char *name);

/* The same for libdl and libpthread, which before glibc 2.34 may come after the start. If they do,
 * it takes the loader's lock. */
void *next_function_or_late(void **cache, const char *name);

#define NEXT(name)                                       \
    ({                                                   \
        static void *cache;                              \
        (__typeof__(&name))next_function(&cache, #name); \
    })
