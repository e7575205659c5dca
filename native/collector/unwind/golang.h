/* Go has no .eh_frame. The table that its own runtime unwinds by gives each instruction's frame
 * size, even in a stripped program. This reads the layouts of Go 1.18 and later. */
#pragma once

#include "elf_file.h"

struct go_tables {
    const uint8_t *begin, *end; /* NULL unless it is a Go program */
    uint64_t text;
    bool has_symbols;
};

struct go_frame {
    const char *name;
    uint64_t function;
    int32_t size;        /* not counting a pushed return address */
    bool is_root;        /* of a goroutine or a thread */
    bool switches_stack; /* so its caller is not where `size` says */
};

void go_tables_init(struct go_tables *tables, const struct elf_file *file);

/* `address` is a link-time one. */
bool go_find_frame(const struct go_tables *tables, uint64_t address, struct go_frame *frame);
