/* The files that stacks pass through. A file keeps its id when it is unloaded and loaded again, and
 * another file at the same address gets another.
 *
 * Lock-free: safe in a signal handler, after fork and under threads. */
#pragma once

#include "cfi.h"
#include "elf/object.h"
#include "go_tables.h"
#include "segment.h"

struct module {
    struct module *next;
    const struct link_map *object; /* NULL while unloaded */
    uintptr_t bias;
    uintptr_t entry;
    struct cfi_tables tables;
    struct go_tables go;
    uint64_t identity;
    struct module_file file;
    uint16_t id;
    uint16_t build_id_size;
    uint8_t build_id[BUILD_ID_MAX];
    char path[];
};

/* Moves whenever a module is unloaded, which voids what was learnt about code addresses. */
extern HIDDEN uint32_t modules_generation;

/* The first that is a Python interpreter, unless that was unloaded before another came; or NULL.
 * The count moves whenever it is set or loaded again. */
extern HIDDEN const struct module *modules_interpreter;
extern HIDDEN uint32_t modules_interpreter_loads;

/* The module of a code address on the calling thread's stack, or NULL. */
const struct module *module_at(uintptr_t address);

/* A place in a variable, in the form that the collector takes, or 0 if it is in no module. The
 * module must stay loaded meanwhile. */
uint64_t module_variable(uintptr_t address);
uint64_t module_tls_variable(const struct link_map *object, uintptr_t offset);

/* The object that has this id, or NULL if none is loaded. */
const struct link_map *modules_object(uint16_t id);

/* Call with each block that the loader frees. Freeing an object's link map is the one step that
 * every unload has, even iconv's, which do not go through dlclose. */
void modules_loader_freed(uintptr_t block);

/* Any of them may have been unloaded while nobody was looking. */
void modules_doubt_all(void);

/* Tells a fork child's own segment of the modules that it inherited. */
void modules_announce_all(void);
