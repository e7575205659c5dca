/* The files that sampled processes run. Each is opened when it is first mapped, since it may soon
 * be deleted or rebuilt, but read only when a stack first passes through it. */
#pragma once

#include "cfi.h"
#include "golang.h"
#include "mapped_file.h"

struct object {
    uint32_t number; /* from 1 up */
    char *path;
    struct elf_file file;

    uint32_t binary; /* this and the rest are set by object_load */
    struct cfi_tables tables;
    uintptr_t tables_shift; /* from a link-time address to the same place relative to `tables` */
    struct go_tables go;
    bool is_stripped_go;

    uint8_t *code; /* a copy, if frames have had to be read from it */
    uint64_t code_address;
    size_t code_size;
};

/* NULL for anonymous memory. A file that cannot be found has an object all the same. */
struct object *object_for(pid_t pid, const struct mapped_file *mapped);
/* For a file that may be the program's data, since an object keeps its file open for good. */
struct object *object_if_binary(pid_t pid, const struct mapped_file *mapped);

void object_load(struct object *object);

/* As cfi_find, but `address` and `row->function` are link-time addresses. */
enum cfi_result object_find_row(const struct object *object, uint64_t address, struct cfi_row *row);
